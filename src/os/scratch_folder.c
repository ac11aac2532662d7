#include "os/scratch_folder.h"

#include "base/text.h"
#include "os/folders.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define CLOSED_SUFFIX ".closed"

static bool can_all_users_enter(const char *folder)
{
    AUTO_FREE char *path = xstrdup(folder);
    for (char *slash = path + strlen(path); slash && slash > path; slash = strrchr(path, '/')) {
        *slash = '\0';
        struct stat status;
        if (stat(path, &status) != 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

bool is_fit_for_other_processes(const char *folder, bool for_all_users)
{
    enum { LONGEST_PATH = 256 }; // runtimes build their paths in small buffers
    struct statvfs mount;
    return strlen(folder) <= LONGEST_PATH && !strpbrk(folder, " \t\n:=,'\"$%") &&
           statvfs(folder, &mount) == 0 && !(mount.f_flag & ST_NOEXEC) &&
           (!for_all_users || can_all_users_enter(folder));
}

static void remove_if_abandoned(int place_fd, const char *name, void *context)
{
    (void)context;
    enum { SECONDS_TO_LOCK = 60 }; // a new folder is not locked yet
    AUTO_CLOSE int fd = starts_with(name, SCRATCH_NAME_PREFIX) ? open_folder(place_fd, name) : -1;
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        status.st_mtime + SECONDS_TO_LOCK < time(NULL) && flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_folder(place_fd, name);
}

static bool create_in(struct scratch_folder *folder, const char *given_place, mode_t mode,
                      bool for_all_users)
{
    AUTO_FREE char *place = realpath(given_place, NULL);
    if (!place || !is_fit_for_other_processes(place, for_all_users))
        return false;
    for_each_entry(AT_FDCWD, place, remove_if_abandoned, NULL);
    char *path = xasprintf("%s/" SCRATCH_NAME_PREFIX "XXXXXX", place);
    if (!mkdtemp(path)) {
        free(path);
        return false;
    }
    *folder = (struct scratch_folder){path, open_folder(AT_FDCWD, path)};
    if (folder->fd < 0 || fchmod(folder->fd, mode) != 0) {
        scratch_folder_remove(folder);
        return false;
    }
    flock(folder->fd, LOCK_EX | LOCK_NB);
    return true;
}

bool scratch_folder_create(struct scratch_folder *folder, const char *const *places, mode_t mode,
                           struct error *err)
{
    for (const char *const *place = places; (mode & S_IXOTH) && *place; place++)
        if (create_in(folder, *place, mode, true))
            return true;
    for (const char *const *place = places; *place; place++)
        if (create_in(folder, *place, mode, false))
            return true;
    return fail(err, ERR_ABSENT,
                "no temporary folder is both writable and executable; point TMPDIR at one whose "
                "path has no spaces or colons");
}

void scratch_folder_remove(struct scratch_folder *folder)
{
    if (!folder->path)
        return;
    // Under another name, processes that still run cannot add to it.
    AUTO_FREE char *closed = xasprintf("%s" CLOSED_SUFFIX, folder->path);
    remove_folder(AT_FDCWD, rename(folder->path, closed) == 0 ? closed : folder->path);
    close_descriptor(&folder->fd);
    free(folder->path);
    *folder = (struct scratch_folder){0};
}

void scratch_path_restore(char *path)
{
    char *name = strstr(path, "/" SCRATCH_NAME_PREFIX);
    char *suffix = name ? strstr(name, CLOSED_SUFFIX "/") : NULL;
    if (!suffix)
        return;
    const char *rest = suffix + strlen(CLOSED_SUFFIX);
    memmove(suffix, rest, strlen(rest) + 1);
}
