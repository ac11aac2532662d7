// Where this process's files go.
#include "preload/preload.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

// One for each runtime in the process, and for each change of user.
static struct folder {
    char path[512];
    pid_t remover; // the process that must remove it, where the recorder cannot
} folders[8];
static _Atomic size_t folder_count;

static bool is_scratch_visible(void)
{
    return access(process.scratch, W_OK | X_OK) == 0;
}

// The recorder locks its folder for as long as it lives. Another user cannot open that.
static bool is_scratch_abandoned(void)
{
    int fd = openat(AT_FDCWD, process.scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_free = flock(fd, LOCK_SH | LOCK_NB) == 0;
    close(fd);
    return is_free;
}

bool is_recording_over(void)
{
    if (is_scratch_visible())
        return is_scratch_abandoned();
    char around[PATH_MAX];
    int length = (int)(base_name(process.scratch) - process.scratch);
    snprintf(around, sizeof around, "%.*s", length, process.scratch);
    return is_same_file(around, process.around_scratch) && access(around, X_OK) == 0;
}

// A dump is announced by mapping it as code, which a noexec mount forbids.
static bool make_in(struct folder *folder, const char *parent, const char *prefix,
                    const char *runtime)
{
    struct statvfs mount;
    int length =
        snprintf(folder->path, sizeof folder->path, "%s/%s%s.XXXXXX", parent, prefix, runtime);
    if (length < (int)sizeof folder->path && statvfs(parent, &mount) == 0 &&
        !(mount.f_flag & ST_NOEXEC)) {
        if (mkdtemp(folder->path))
            return true;
        note_file_error(errno);
    }
    folder->path[0] = '\0';
    return false;
}

const char *make_folder(const char *runtime)
{
    static const char *const container_places[] = {"/tmp", "/var/tmp", "/dev/shm"};
    if (is_recording_over())
        return NULL;
    size_t index = folder_count++;
    if (index >= COUNT_OF(folders))
        return NULL;
    struct folder *folder = &folders[index];
    if (is_scratch_visible())
        return make_in(folder, process.scratch, "", runtime) ? folder->path : NULL;
    for (size_t i = 0; i < COUNT_OF(container_places); i++) {
        if (make_in(folder, container_places[i], "jitsight-", runtime)) {
            folder->remover = getpid();
            return folder->path;
        }
    }
    return NULL;
}

bool is_in_own_folder(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (folders[i].path[0] && starts_with(path, folders[i].path))
            return true;
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(const char *path)
{
    enum { MOST_OPEN_FOLDERS = 4 };
    nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

// The recorder holds the files open by now.
__attribute__((destructor)) static void remove_hidden_folders(void)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (folders[i].remover && folders[i].remover == getpid())
            remove_folder(folders[i].path);
}

static void map_note(const char *prefixed_name)
{
    int fd = memfd_create(prefixed_name, MFD_CLOEXEC);
    if (fd < 0)
        return;
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (page != MAP_FAILED)
        munmap(page, 1);
    close(fd);
}

void leave_note(const char *name, const char *suffix)
{
    char prefixed[sizeof MAPPED_NOTE_PREFIX + NAME_MAX];
    if (!process.is_recorded || strlen(name) + strlen(suffix) > NAME_MAX)
        return;
    char *file = stpcpy(prefixed, MAPPED_NOTE_PREFIX);
    stpcpy(stpcpy(file, name), suffix);
    int scratch = openat(AT_FDCWD, process.scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (scratch < 0) {
        if (!is_recording_over())
            map_note(prefixed);
        return;
    }
    int fd = openat(scratch, file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST)
        map_note(prefixed);
    close(scratch);
}

bool is_read_from_outside(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" NO_READERS_FILE, process.scratch);
    return access(path, F_OK) != 0;
}
