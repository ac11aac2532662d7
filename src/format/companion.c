#include "format/companion.h"

#include "base/text.h"
#include "format/jitdump.h"
#include "format/perf_map.h"

#include <ctype.h>

struct companion {
    uint32_t pid;
    struct code_source *code;
};

static const struct {
    const char *prefix, *suffix; // around the pid
    enum companion_kind kind;
} names[] = {
    {"jit-", ".dump", COMPANION_DUMP},
    {"perf-", ".map", COMPANION_MAP},
};

struct companion_name companion_classify(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *digits = after_prefix(path_basename(path), names[i].prefix);
        if (!digits || !isdigit((unsigned char)*digits))
            continue;
        char *end;
        uint32_t pid = (uint32_t)strtoul(digits, &end, 10);
        const char *rest = after_prefix(end, names[i].suffix);
        if (rest && (!*rest || text_equal(rest, " (deleted)")))
            return (struct companion_name){names[i].kind, pid};
    }
    return (struct companion_name){0};
}

void companion_add(struct companion_set *set, enum companion_kind kind, int fd, const char *path,
                   struct companion_owner owner)
{
    path = pool_text(&set->log->strings, path);
    struct code_source *code = kind == COMPANION_DUMP
                                   ? jitdump_open(fd, path, &set->log->clocks, set->warnings)
                                   : perf_map_open(fd, path, owner.watched_since_ns, set->warnings);
    code->pid = owner.pid;
    code->process_time_ns = owner.time_ns;
    vec_push(&set->log->code, code);
    vec_push(&set->open, (struct companion){owner.pid, code});
}

static void read_companion(struct companion *companion, uint64_t now_ns, bool is_last)
{
    companion->code->ops->read_more(companion->code, now_ns, is_last);
}

void companions_read(struct companion_set *set, uint64_t now_ns)
{
    vec_each (companion, &set->open)
        read_companion(companion, now_ns, false);
}

void companions_finish(struct companion_set *set, uint32_t pid, uint64_t now_ns)
{
    size_t kept = 0;
    vec_each (companion, &set->open) {
        if (pid == EVERY_PID || companion->pid == pid)
            read_companion(companion, now_ns, true);
        else
            set->open.items[kept++] = *companion;
    }
    set->open.count = kept;
}

void companion_set_free(struct companion_set *set)
{
    vec_free(&set->open);
}
