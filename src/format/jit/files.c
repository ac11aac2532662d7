#include "format/jit/files.h"

#include "base/text.h"
#include "format/jit/jitdump.h"
#include "format/jit/marker_file.h"
#include "format/jit/perf_map.h"
#include "format/jit/side_file.h"

#include <ctype.h>

struct companion {
    enum companion_kind kind;
    const char *path;
    uint32_t pid;
    struct code_source *code;    // of a dump or a map
    struct marker_file *markers; // of a marker file
    int side_fd;                 // of a side file, until its dump takes it; else -1
    bool is_unpaired;            // a side file or an unread dump that may yet get its other half
};

static const struct {
    const char *prefix, *suffix; // around the pid
    enum companion_kind kind;
    bool may_name_thread; // as PID-TID
} names[] = {
    {"jit-", ".dump", COMPANION_DUMP},
    {"perf-", ".map", COMPANION_MAP},
    {"jit-", ".side", COMPANION_SIDE},
    {"marker-", ".bin", COMPANION_MARKERS},
    {"marker-", ".txt", COMPANION_MARKERS, .may_name_thread = true},
};

struct companion_name companion_classify(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *digits = after_prefix(path_basename(path), names[i].prefix);
        if (!digits || !isdigit((unsigned char)*digits))
            continue;
        char *end;
        uint32_t pid = (uint32_t)strtoul(digits, &end, 10);
        uint32_t tid = 0;
        if (names[i].may_name_thread && *end == '-' && isdigit((unsigned char)end[1]))
            tid = (uint32_t)strtoul(end + 1, &end, 10);
        const char *rest = after_prefix(end, names[i].suffix);
        if (rest && (!*rest || text_equal(rest, " (deleted)")))
            return (struct companion_name){names[i].kind, pid, tid};
    }
    return (struct companion_name){0};
}

// The other half of a dump and its side file, if it is waiting. One process may have several
// dumps of one name, from different runtimes, so the folder decides.
static struct companion *find_partner(struct companion_set *set, const struct companion *added)
{
    enum companion_kind wanted = added->kind == COMPANION_DUMP ? COMPANION_SIDE : COMPANION_DUMP;
    size_t folder_length = (size_t)(path_basename(added->path) - added->path);
    vec_each (other, &set->open)
        if (other->is_unpaired && other->kind == wanted && other->pid == added->pid &&
            path_basename(other->path) == other->path + folder_length &&
            strncmp(other->path, added->path, folder_length) == 0)
            return other;
    return NULL;
}

static void pair(struct companion_set *set, struct companion *dump, struct companion *side)
{
    struct code_source *wrapped =
        side_file_wrap(dump->code, side->side_fd, side->path, &set->log->clocks, set->warnings);
    vec_each (code, &set->log->code)
        if (*code == dump->code)
            *code = wrapped;
    dump->code = wrapped;
    side->side_fd = -1;
    dump->is_unpaired = side->is_unpaired = false;
}

static struct code_source *open_code(struct companion_set *set, enum companion_kind kind, int fd,
                                     const char *path, struct companion_owner owner)
{
    struct code_source *code = kind == COMPANION_DUMP
                                   ? jitdump_open(fd, path, &set->log->clocks, set->warnings)
                                   : perf_map_open(fd, path, owner.watched_since_ns, set->warnings);
    code->pid = owner.pid;
    code->process_time_ns = owner.time_ns;
    vec_push(&set->log->code, code);
    return code;
}

void companion_add(struct companion_set *set, enum companion_kind kind, int fd, const char *path,
                   struct companion_owner owner)
{
    path = pool_text(&set->log->strings, path);
    struct companion added = {kind, path, owner.pid, .side_fd = -1,
                              .is_unpaired = kind == COMPANION_DUMP || kind == COMPANION_SIDE};
    if (kind == COMPANION_MARKERS)
        added.markers = marker_file_open(fd, path, owner.pid, owner.tid, set->log, set->warnings);
    else if (kind == COMPANION_SIDE)
        added.side_fd = fd;
    else
        added.code = open_code(set, kind, fd, path, owner);
    struct companion *partner = added.is_unpaired ? find_partner(set, &added) : NULL;
    if (partner)
        pair(set, added.code ? &added : partner, added.code ? partner : &added);
    vec_push(&set->open, added);
}

static void read_companion(struct companion *companion, uint64_t now_ns, bool is_last)
{
    if (companion->code) {
        companion->is_unpaired = false;
        companion->code->ops->read_more(companion->code, now_ns, is_last);
    } else if (companion->markers) {
        marker_file_read_more(companion->markers, is_last);
    }
}

static void close_companion(struct companion *companion)
{
    marker_file_close(companion->markers);
    close_descriptor(&companion->side_fd);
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
        if (pid != EVERY_PID && companion->pid != pid) {
            set->open.items[kept++] = *companion;
            continue;
        }
        read_companion(companion, now_ns, true);
        if (companion->is_unpaired)
            warn_of(set->warnings,
                    "%s: not used, because its jitdump was not read from the same folder",
                    companion->path);
        close_companion(companion);
    }
    set->open.count = kept;
}

void companion_set_free(struct companion_set *set)
{
    vec_each (companion, &set->open)
        close_companion(companion);
    vec_free(&set->open);
}
