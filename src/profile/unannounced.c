#include "profile/unannounced.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_process(const struct event_log *log, uint32_t pid)
{
    return vec_find(change, &log->changes, change->pid == pid) != NULL;
}

void unannounced_use(struct unannounced *files, struct jit_file_name name, int fd, const char *path)
{
    struct event_log *log = files->set->log;
    struct stat status;
    size_t known = files->taken.entries.count;
    if (fstat(fd, &status) == 0 &&
        id_map_number(&files->taken, hash_pair(status.st_dev, status.st_ino)) < known) {
        close(fd);
        return;
    }
    if (log->changes.count && !has_process(log, name.pid))
        warn_of(files->set->warnings, "%s: is of process %" PRIu32 ", which is not in this trace",
                path, name.pid);
    jit_file_add(files->set, name.kind, fd, path,
                 (struct jit_file_owner){name.pid, name.tid, UINT64_MAX, UINT64_MAX});
}

// A trace of user events alone lists no process.
void unannounced_try(struct unannounced *files, const char *path)
{
    const struct event_log *log = files->set->log;
    struct jit_file_name name = jit_file_classify(path);
    if (!name.kind || (log->changes.count && !has_process(log, name.pid)))
        return;
    struct error err;
    int fd = open_regular(path, &err);
    if (fd >= 0)
        unannounced_use(files, name, fd, path);
    else if (err.kind != ERR_ABSENT)
        warn_of(files->set->warnings, "%s", err.text);
}

void unannounced_scan(struct unannounced *files, const char *folder, bool with_library_folders)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        if (with_library_folders && starts_with(entries[i]->d_name, "jitsight-"))
            unannounced_scan(files, path, false);
        else
            unannounced_try(files, path);
        free(entries[i]);
    }
    free(entries);
}

static void drop_twin_code(struct event_log *log, size_t own_count)
{
    CLEANUP(id_map_free) struct id_map dumped = {0};
    for (size_t i = own_count; i < log->code.count; i++) {
        const struct code_source *source = log->code.items[i];
        vec_each (event, &source->events)
            if (source->timing == TIMING_EXACT)
                id_map_number(&dumped, hash_pair(source->pid, event->address));
    }
    for (size_t i = 0; i < own_count; i++) {
        struct code_source *source = log->code.items[i];
        vec_keep_if(event, &source->events,
                    id_map_get(&dumped, hash_pair(source->pid, event->address)) == NO_ID);
    }
}

static uint64_t key_of(const struct marker_event *marker)
{
    return hash_pair(hash_pair(marker->start_ns, marker->end_ns),
                     hash_pair(key_of_pair(marker->pid, marker->tid), (uintptr_t)marker->name));
}

static void drop_twin_markers(struct event_log *log, size_t own_count)
{
    CLEANUP(id_map_free) struct id_map filed = {0};
    struct marker_event *markers = log->markers.items;
    for (size_t i = own_count; i < log->markers.count; i++)
        id_map_number(&filed, key_of(&markers[i]));
    vec_keep_if(marker, &log->markers,
                marker >= markers + own_count || id_map_get(&filed, key_of(marker)) == NO_ID);
}

void drop_twins(struct event_log *log, size_t own_code, size_t own_markers)
{
    drop_twin_code(log, own_code);
    drop_twin_markers(log, own_markers);
}
