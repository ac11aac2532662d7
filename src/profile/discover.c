#include "profile/discover.h"

#include "base/map.h"
#include "base/text.h"
#include "format/etl/etl.h"
#include "format/jit/files.h"
#include "format/jit/jitdump.h"
#include "profile/unannounced.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

// A file that the recording leads us to expect.
struct wanted {
    enum jit_file_kind kind;
    const char *path;
    struct jit_file_owner owner;
    uint64_t inode;
    bool is_announced; // else it is only the usual place of a map
    bool is_found;
};

struct discovery {
    struct source *source;
    struct jit_file_set set;
    VEC(struct wanted) wanted;
    struct id_map seen; // of (pid, base name)
    struct unannounced unannounced;
    uid_t recording_owner;
    bool is_from_here;
    bool is_from_windows; // where files are not announced, so only --jit leads to them
};

static void want(struct discovery *discovery, struct wanted wanted)
{
    struct string_pool *strings = &discovery->source->log.strings;
    // A map has one name wherever it lies; a process may well announce two dumps of one name.
    const char *name = wanted.kind == JIT_FILE_MAP ? path_basename(wanted.path) : wanted.path;
    uint32_t *index = id_map_slot(
        &discovery->seen, key_of_pair(wanted.owner.pid, pool_id(strings, name, strlen(name))));
    if (*index == NO_ID) {
        *index = (uint32_t)discovery->wanted.count;
        vec_push(&discovery->wanted, wanted);
    } else if (wanted.kind == JIT_FILE_MAP &&
               wanted.is_announced >= discovery->wanted.items[*index].is_announced) {
        discovery->wanted.items[*index] = wanted;
    }
}

static void want_map(struct discovery *discovery, uint32_t inner_pid, struct jit_file_owner owner)
{
    struct string_pool *strings = &discovery->source->log.strings;
    const char *path = pool_format(strings, "/tmp/perf-%" PRIu32 ".map", inner_pid);
    want(discovery, (struct wanted){.kind = JIT_FILE_MAP, .path = path, .owner = owner});
}

static void list_wanted(struct discovery *discovery)
{
    vec_each (change, &discovery->source->log.changes) {
        if (change->change != SPACE_MAPPING || change->pid == KERNEL_PID)
            continue;
        const struct mapping_event *mapping = &change->mapping;
        struct jit_file_owner owner = {change->pid, change->tid, change->time_ns, UINT64_MAX};
        struct jit_file_name name = jit_file_classify(mapping->path);
        if (name.kind)
            want(discovery, (struct wanted){name.kind, mapping->path, owner, mapping->inode, true});
        if (name.kind == JIT_FILE_DUMP)
            want_map(discovery, name.pid, owner);
        else if (mapping->is_executable && path_is_memory(mapping->path))
            want_map(discovery, change->pid, owner);
    }
}

// A dump whose times do not fit the recording's is another run's, or on another clock.
static bool fits_in_time(const struct source *source, const struct code_source *code)
{
    if (code->timing != TIMING_EXACT || !code->events.count)
        return true;
    uint64_t first_ns = code->events.items[0].time_ns, end_ns = source->end_ns;
    uint64_t mapped_ns = code->process_time_ns == UINT64_MAX ? 0 : code->process_time_ns;
    return add_saturating(first_ns, 10 * NS_PER_SECOND) >= mapped_ns &&
           (!end_ns || first_ns <= add_saturating(end_ns, 60 * NS_PER_SECOND));
}

static void use(struct discovery *discovery, struct wanted *wanted, int fd, const char *path)
{
    wanted->is_found = true;
    jit_file_add(&discovery->set, wanted->kind, fd, path, wanted->owner);
}

// Anyone can plant a file in a folder such as /tmp.
static bool is_trusted(const struct discovery *discovery, const struct wanted *wanted,
                       const char *path, const struct stat *file)
{
    AUTO_FREE char *directory = path_directory(path);
    struct stat status;
    if (stat(directory, &status) == 0 && !(status.st_mode & S_IWOTH))
        return true;
    if (lstat(path, &status) != 0)
        return false;
    if (status.st_uid == 0 || status.st_uid == geteuid() ||
        status.st_uid == discovery->recording_owner)
        return true;
    return !S_ISLNK(status.st_mode) && wanted->inode == file->st_ino;
}

// Pids are reused, so a map that was last written before the process began is another's.
static bool is_older_than_process(const struct discovery *discovery, const struct wanted *wanted,
                                  const struct stat *file)
{
    uint64_t wall_offset_ns = discovery->source->log.wall_minus_clock_ns;
    return wanted->kind == JIT_FILE_MAP && wall_offset_ns && wanted->owner.time_ns &&
           (uint64_t)file->st_mtime + 3600 <
               (wanted->owner.time_ns + wall_offset_ns) / NS_PER_SECOND;
}

static void try_path(struct discovery *discovery, struct wanted *wanted, const char *path,
                     bool is_given)
{
    if (wanted->is_found)
        return;
    struct warnings *warnings = discovery->source->warnings;
    struct error err;
    struct stat status;
    AUTO_CLOSE int fd = open_regular(path, &err);
    if (fd < 0 || fstat(fd, &status) != 0) {
        if (fd < 0 && err.kind != ERR_ABSENT)
            warn_of(warnings, "%s", err.text);
    } else if (!is_given && !is_trusted(discovery, wanted, path, &status)) {
        warn_of(warnings, "%s: belongs to another user, so it is not used; --jit %s uses it", path,
                path);
    } else if (is_given || !is_older_than_process(discovery, wanted, &status)) {
        use(discovery, wanted, fd, path);
        fd = -1;
    }
}

static void try_folder(struct discovery *discovery, const char *folder, bool is_given)
{
    vec_each (wanted, &discovery->wanted) {
        const char *name = path_basename(wanted->path);
        AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
        try_path(discovery, wanted, path, is_given);
        // Our library gives each process a folder of its own, which may have moved whole.
        AUTO_FREE char *home = path_directory(wanted->path);
        AUTO_FREE char *nested = xasprintf("%s/%s/%s", folder, path_basename(home), name);
        try_path(discovery, wanted, nested, is_given);
    }
}

// A dump that the user names brings its side file along.
static void try_side_files_beside(struct discovery *discovery, const char *given_path)
{
    struct jit_file_name given = jit_file_classify(given_path);
    AUTO_FREE char *side_name = xasprintf("jit-%" PRIu32 ".side", given.pid);
    AUTO_FREE char *path =
        xasprintf("%.*s%s", (int)(path_basename(given_path) - given_path), given_path, side_name);
    if (given.kind == JIT_FILE_DUMP && discovery->is_from_windows)
        unannounced_try(&discovery->unannounced, path);
    vec_each (wanted, &discovery->wanted)
        if (given.kind == JIT_FILE_DUMP && text_equal(path_basename(wanted->path), side_name))
            try_path(discovery, wanted, path, true);
}

// A file that was renamed, or never announced, belongs to the pid that it states. Failing that, it
// belongs to the only process that could have written it.
static struct wanted *owner_of_given(struct discovery *discovery, struct jit_file_name name,
                                     const char *path)
{
    struct wanted *by_pid = NULL, *only = NULL;
    bool are_several = false;
    vec_each (wanted, &discovery->wanted) {
        if (text_equal(path_basename(wanted->path), path_basename(path)) && !wanted->is_found)
            return wanted;
        if ((wanted->owner.pid == name.pid || jit_file_classify(wanted->path).pid == name.pid) &&
            (!by_pid || wanted->kind == name.kind))
            by_pid = wanted;
        are_several |= only && only->owner.pid != wanted->owner.pid;
        only = wanted;
    }
    return by_pid ? by_pid : (are_several || name.pid ? NULL : only);
}

static bool use_given_file(struct discovery *discovery, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open_regular(path, err);
    if (fd < 0)
        return false;
    struct jit_file_name name = jit_file_classify(path);
    uint8_t magic[4];
    if (name.kind == JIT_FILE_DUMP ||
        jitdump_has_magic(magic, read_at(fd, magic, sizeof magic, 0))) {
        struct jitdump_header header;
        if (!jitdump_read_header(fd, path, &header, err))
            return false;
        name = (struct jit_file_name){JIT_FILE_DUMP, header.pid};
    } else if (!name.kind) {
        name.kind = JIT_FILE_MAP;
    }

    if (discovery->is_from_windows && name.pid) {
        unannounced_use(&discovery->unannounced, name, fd, path);
        fd = -1;
        return true;
    }
    const struct wanted *like = owner_of_given(discovery, name, path);
    if (!like && !name.pid)
        return fail(err, ERR_USAGE, "%s: cannot tell whose map this is; name it perf-PID.map",
                    path);
    if (!like && !discovery->source->log.is_self_contained)
        warn_of(discovery->source->warnings,
                "%s: is of process %" PRIu32 ", which has no generated code in this recording",
                path, name.pid);
    if (!like || like->kind != name.kind || like->is_found) {
        struct jit_file_owner unknown = {name.pid, name.pid, UINT64_MAX, UINT64_MAX};
        vec_push(&discovery->wanted,
                 (struct wanted){name.kind, path, like ? like->owner : unknown});
        like = &vec_last(&discovery->wanted);
    }
    use(discovery, &discovery->wanted.items[like - discovery->wanted.items], fd, path);
    fd = -1;
    return true;
}

static bool use_given(struct discovery *discovery, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_os(err, "--jit %s", path);
    if (!S_ISDIR(status.st_mode))
        return use_given_file(discovery, path, err);
    if (discovery->is_from_windows)
        unannounced_scan(&discovery->unannounced, path, true);
    else
        try_folder(discovery, path, true);
    return true;
}

static void try_usual_places(struct discovery *discovery, const char *symfs)
{
    vec_each (wanted, &discovery->wanted) {
        AUTO_FREE char *moved = symfs ? xasprintf("%s/%s", symfs, wanted->path) : NULL;
        if (moved)
            try_path(discovery, wanted, moved, true);
        if (wanted->is_announced || discovery->is_from_here)
            try_path(discovery, wanted, wanted->path, false);
    }
    AUTO_FREE char *beside =
        path_directory(discovery->source->path ? discovery->source->path : ".");
    try_folder(discovery, beside, false);
    vec_each (wanted, &discovery->wanted)
        if (wanted->is_announced && !wanted->is_found)
            warn_of(discovery->source->warnings,
                    "%s: not found, nor beside the recording; if it has moved, use --jit PATH",
                    wanted->path);
}

static void drop_dumps_of_other_runs(struct source *source, size_t first, size_t first_found)
{
    for (size_t i = first; i < source->log.code.count; i++) {
        struct code_source *code = source->log.code.items[i];
        if (fits_in_time(source, code))
            continue;
        bool is_given = i < first_found;
        warn_of(source->warnings,
                "%s: its times do not fit the recording's, so it is from another run or on "
                "another clock (see --jit-clock); %s",
                code->path,
                is_given ? "only addresses that had one owner are named for sure"
                         : "it is not used unless you name it with --jit");
        if (is_given)
            code->timing = TIMING_NONE;
        else
            code->events.count = 0;
    }
}

static bool discover(struct discovery *discovery, const struct replay_options *options,
                     struct error *err)
{
    struct event_log *log = &discovery->source->log;
    size_t first = log->code.count, first_marker = log->markers.count;
    log->clocks.stated = options->jit_clock;
    if (!discovery->is_from_windows)
        list_wanted(discovery);
    for (size_t i = 0; i < options->jit_path_count; i++)
        if (!use_given(discovery, options->jit_paths[i], err))
            return false;
    for (size_t i = 0; i < options->jit_path_count; i++)
        try_side_files_beside(discovery, options->jit_paths[i]);
    size_t first_found = log->code.count;
    if (!log->is_self_contained)
        try_usual_places(discovery, options->symfs);
    jit_files_finish(&discovery->set, EVERY_PID, 0);
    drop_dumps_of_other_runs(discovery->source, first, first_found);
    if (discovery->is_from_windows && options->jit_path_count)
        drop_twins(log, first, first_marker);
    return true;
}

bool discover_jit_files(struct source *source, const struct replay_options *options,
                        struct error *err)
{
    struct utsname machine;
    struct stat status;
    const char *host = source->log.host;
    struct discovery discovery = {
        .source = source,
        .set = {.log = &source->log, .warnings = source->warnings},
        .recording_owner = source->path && stat(source->path, &status) == 0 ? status.st_uid : 0,
        .is_from_here = !host || (uname(&machine) == 0 && text_equal(host, machine.nodename)),
        .is_from_windows = log_is_from_windows(&source->log),
    };
    discovery.unannounced.set = &discovery.set;
    bool ok = discover(&discovery, options, err);
    jit_file_set_free(&discovery.set);
    id_map_free(&discovery.unannounced.taken);
    vec_free(&discovery.wanted);
    id_map_free(&discovery.seen);
    return ok;
}
