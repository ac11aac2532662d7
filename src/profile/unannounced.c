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
