// A file of ours inside the profiled process. The program may close any descriptor, or put a file
// of its own under that number, so ours is kept out of its way and is checked before each use.
#include "preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 16,
    BYTES_BETWEEN_CHECKS = 64 << 10,
    MOST_RESERVED_BYTES = 64 << 20,
};

// The program gets the lowest free number, so it reaches this one last. Takes `fd`.
static int move_high(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int top = limit.rlim_cur < FD_SETSIZE ? (int)limit.rlim_cur : FD_SETSIZE;
    int lowest = top > 2 * SPARE_DESCRIPTORS ? top - SPARE_DESCRIPTORS : STDERR_FILENO + 1;
    int high = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    if (fd >= 0)
        close(fd);
    return high;
}

void reserve_high_descriptors(void)
{
    int fd = move_high(openat(AT_FDCWD, "/", O_PATH | O_CLOEXEC));
    if (fd >= 0)
        close(fd);
}

static bool holds(const struct private_file *file, struct stat *ret)
{
    return file->fd >= 0 && fstat(file->fd, ret) == 0 && ret->st_dev == file->identity.device &&
           ret->st_ino == file->identity.inode;
}

static bool take_descriptor(struct private_file *file, int fd, struct stat *ret)
{
    *file = (struct private_file){.fd = move_high(fd)};
    if (file->fd < 0 || fstat(file->fd, ret) != 0)
        return false;
    file->identity = (struct file_identity){ret->st_dev, ret->st_ino};
    return true;
}

bool private_file_open(struct private_file *file, const char *path, int flags, mode_t mode)
{
    struct stat status;
    flags = (flags & ~O_ACCMODE) | O_RDWR | O_APPEND | O_CLOEXEC;
    if (!take_descriptor(file, openat(AT_FDCWD, path, flags, mode), &status))
        return false;
    file->path = realpath(path, NULL);
    // Mapping it as code tells the recorder of it. A map may be opened anew for each line.
    void *page = status.st_size ? MAP_FAILED
                                : mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0);
    file->announcement = page == MAP_FAILED ? NULL : page;
    return true;
}

void private_file_open_empty(struct private_file *file)
{
    struct stat status;
    take_descriptor(file, openat(AT_FDCWD, "/proc/self/exe", O_PATH | O_CLOEXEC), &status);
    if (file->fd < 0)
        take_descriptor(file, memfd_create("empty", MFD_CLOEXEC), &status);
}

void private_file_close(struct private_file *file)
{
    struct stat status;
    if (holds(file, &status))
        close(file->fd);
    free(file->path);
    *file = (struct private_file){.fd = -1};
}

static bool regain(struct private_file *file, struct stat *ret)
{
    if (holds(file, ret))
        return true;
    file->fd = move_high(openat(AT_FDCWD, file->path, O_WRONLY | O_APPEND | O_CLOEXEC));
    if (holds(file, ret))
        return true;
    if (file->fd >= 0)
        close(file->fd);
    return false;
}

// The program may need the same disk, so some of it is left.
static bool is_disk_full(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
        return false;
    return disk.f_bavail < disk.f_blocks / 10 &&
           disk.f_bavail < MOST_RESERVED_BYTES / disk.f_frsize;
}

// Returns 0, or why the file must end here. ENOENT: nobody reads it any more.
static int check_growth(struct private_file *file, const struct stat *status, size_t size)
{
    uint64_t old_size = (uint64_t)status->st_size, new_size = old_size + size;
    struct rlimit limit; // Passing it would raise SIGXFSZ.
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && new_size > limit.rlim_cur)
        return EFBIG;
    if (!file->is_scratch)
        return 0;
    if (!status->st_nlink)
        return ENOENT;
    if (old_size && old_size / BYTES_BETWEEN_CHECKS == new_size / BYTES_BETWEEN_CHECKS)
        return 0;
    if (is_recording_over()) { // A recorder that was killed has left the file to us.
        unlink(file->path);
        return ENOENT;
    }
    return is_disk_full(file->fd) ? ENOSPC : 0;
}

static int append(struct private_file *file, const char *bytes, size_t size)
{
    struct stat status;
    int error = regain(file, &status) ? check_growth(file, &status, size) : ENOENT;
    while (size && !error) {
        ssize_t written = write(file->fd, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            error = written ? errno : EIO;
        }
    }
    return error;
}

void private_file_append(struct private_file *file, const void *bytes, size_t size)
{
    int error = file->path ? append(file, bytes, size) : ENOENT;
    if (!error)
        return;
    note_file_error(error);
    if (file->announcement) // It would keep a deleted file on the disk.
        munmap(file->announcement, 1);
    private_file_close(file);
}

void note_file_error(int error)
{
    if (error == ENOSPC || error == EDQUOT)
        leave_note(NOTE_DISK_FULL, "");
    if (error == EFBIG)
        leave_note(NOTE_SIZE_LIMIT, "");
}
