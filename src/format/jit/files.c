#include "format/jit/files.h"

#include "base/text.h"
#include "format/jit/jitdump.h"
#include "format/jit/marker_file.h"
#include "format/jit/perf_map.h"
#include "format/jit/side_file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

struct jit_file {
    enum jit_file_kind kind;
    const char *path;
    uint32_t pid;
    struct code_source *code;    // of a dump or a map
    struct marker_file *markers; // of a marker file
    int side_fd;                 // of a side file, until its dump takes it; else -1
    bool is_unpaired;            // a side file or an unread dump that may yet get its other half
};

static const struct {
    const char *prefix, *suffix; // around the pid
    enum jit_file_kind kind;
    bool may_name_thread; // as PID-TID
} names[] = {
    {.prefix = "jit-", .suffix = ".dump", .kind = JIT_FILE_DUMP},
    {.prefix = "perf-", .suffix = ".map", .kind = JIT_FILE_MAP},
    {.prefix = "jit-", .suffix = ".side", .kind = JIT_FILE_SIDE},
    {.prefix = "marker-", .suffix = ".bin", .kind = JIT_FILE_MARKERS},
    {.prefix = "marker-", .suffix = ".txt", .kind = JIT_FILE_MARKERS, .may_name_thread = true},
};

// "jit-" TID "-" PID, with six random characters, ".dump" or both. Returns the pid, or 0.
static uint32_t pid_of_temporary_dump(const char *name)
{
    static const char *const endings[] = {"-??????", "-??????.dump", ".dump"};
    char pid[sizeof "4194304"], ending[sizeof "-XXXXXX.dump"];
    if (sscanf(name, "jit-%*[0-9]-%7[0-9]%12[^ ]", pid, ending) == 2)
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            if (fnmatch(endings[i], ending, 0) == 0)
                return (uint32_t)strtoul(pid, NULL, 10);
    return 0;
}

struct jit_file_name jit_file_classify(const char *path)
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
            return (struct jit_file_name){names[i].kind, pid, tid};
    }
    const char *name = path_basename(path);
    uint32_t pid = starts_with(name, "jit-") ? pid_of_temporary_dump(name) : 0;
    return (struct jit_file_name){pid ? JIT_FILE_DUMP : JIT_FILE_NONE, pid};
}

// The other half of a dump and its side file, if it is waiting. One process may have several
// dumps of one name, from different runtimes, so the folder decides.
static struct jit_file *find_partner(struct jit_file_set *set, const struct jit_file *added)
{
    enum jit_file_kind wanted = added->kind == JIT_FILE_DUMP ? JIT_FILE_SIDE : JIT_FILE_DUMP;
    size_t folder_length = (size_t)(path_basename(added->path) - added->path);
    return vec_find(other, &set->open,
                    other->is_unpaired && other->kind == wanted && other->pid == added->pid &&
                        path_basename(other->path) == other->path + folder_length &&
                        strncmp(other->path, added->path, folder_length) == 0);
}

static void pair(struct jit_file_set *set, struct jit_file *dump, struct jit_file *side)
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

void jit_file_add(struct jit_file_set *set, enum jit_file_kind kind, int fd, const char *path,
                  struct jit_file_owner owner)
{
    path = pool_text(&set->log->strings, path);
    struct jit_file added = {kind, path, owner.pid, .side_fd = -1,
                             .is_unpaired = kind == JIT_FILE_DUMP || kind == JIT_FILE_SIDE};
    if (kind == JIT_FILE_MARKERS)
        added.markers = marker_file_open(fd, path, owner.pid, owner.tid, set->log, set->warnings);
    else if (kind == JIT_FILE_SIDE)
        added.side_fd = fd;
    else if (kind == JIT_FILE_DUMP)
        added.code = jitdump_open(fd, path, &set->log->clocks, set->warnings);
    else
        added.code = perf_map_open(fd, path, owner.watched_since_ns, set->warnings);
    if (added.code) {
        added.code->pid = owner.pid;
        added.code->process_time_ns = owner.time_ns;
        vec_push(&set->log->code, added.code);
    }
    struct jit_file *partner = added.is_unpaired ? find_partner(set, &added) : NULL;
    if (partner)
        pair(set, added.code ? &added : partner, added.code ? partner : &added);
    vec_push(&set->open, added);
}

static void read_jit_file(struct jit_file *jit_file, uint64_t now_ns, bool is_last)
{
    if (jit_file->code) {
        jit_file->is_unpaired = false;
        jit_file->code->ops->read_more(jit_file->code, now_ns, is_last);
    } else if (jit_file->markers) {
        marker_file_read_more(jit_file->markers, is_last);
    }
}

static void close_jit_file(struct jit_file *jit_file)
{
    marker_file_close(jit_file->markers);
    close_descriptor(&jit_file->side_fd);
}

void jit_files_read(struct jit_file_set *set, uint64_t now_ns)
{
    vec_each (jit_file, &set->open)
        read_jit_file(jit_file, now_ns, false);
}

void jit_files_finish(struct jit_file_set *set, uint32_t pid, uint64_t now_ns)
{
    size_t kept = 0;
    vec_each (jit_file, &set->open) {
        if (pid != EVERY_PID && jit_file->pid != pid) {
            set->open.items[kept++] = *jit_file;
            continue;
        }
        read_jit_file(jit_file, now_ns, true);
        if (jit_file->is_unpaired)
            warn_of(set->warnings,
                    "%s: not used, because its jitdump was not read from the same folder",
                    jit_file->path);
        close_jit_file(jit_file);
    }
    set->open.count = kept;
}

void jit_file_set_free(struct jit_file_set *set)
{
    vec_each (jit_file, &set->open)
        close_jit_file(jit_file);
    vec_free(&set->open);
}
