#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int open_regular_at(int directory_fd, const char *path, int flags, struct error *err)
{
    struct stat status;
    if (fstatat(directory_fd, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) != 0) {
        error_set_os(err, "%s", path);
        return -1;
    }
    int fd = -1;
    if (S_ISREG(status.st_mode)) {
        fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
        if (fd < 0) {
            error_set_os(err, "%s", path);
            return -1;
        }
    }
    // Asked again, because the name may have changed hands in between.
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        close_descriptor(&fd);
        error_set(err, ERR_UNSUPPORTED, "%s: %s", path,
                  S_ISLNK(status.st_mode) ? "is a symbolic link" : "not a regular file");
    }
    return fd;
}

int open_regular(const char *path, struct error *err)
{
    return open_regular_at(AT_FDCWD, path, 0, err);
}

bool read_file(const char *path, size_t limit_bytes, struct buffer *ret, struct error *err)
{
    AUTO_CLOSE int fd = open_regular(path, err);
    if (fd < 0)
        return false;
    for (size_t start = ret->count; ret->count - start <= limit_bytes;) {
        vec_reserve(ret, 4096);
        ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, ret->items + ret->count, ret->capacity - ret->count));
        if (got < 0)
            return fail_os(err, "%s", path);
        if (got == 0)
            return true;
        ret->count += (size_t)got;
    }
    return fail(err, ERR_UNSUPPORTED, "%s: larger than the limit of %zu bytes", path, limit_bytes);
}

size_t read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

bool write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

bool map_descriptor(int fd, const char *name, struct mapped_file *ret, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_os(err, "%s", name);
    if ((uint64_t)status.st_size > SIZE_MAX / 2)
        return fail(err, ERR_UNSUPPORTED, "%s: too large for this machine's address space", name);
    size_t size = (size_t)status.st_size;
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (data == MAP_FAILED)
        return fail_os(err, "%s: cannot map it", name);
    *ret = (struct mapped_file){data, size};
    return true;
}

static bool map_stream(int fd, const char *name, struct mapped_file *ret, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/jitsight-input-XXXXXX", temporary_directory());
    AUTO_CLOSE int copy = mkostemp(path, O_CLOEXEC);
    if (copy < 0)
        return fail_os(err, "%s: cannot make a temporary copy in %s (set TMPDIR)", name,
                       temporary_directory());
    unlink(path);
    char block[1 << 16];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) != 0;) {
        if (got < 0)
            return fail_os(err, "%s", name);
        if (!write_all(copy, block, (size_t)got))
            return fail_os(err, "%s: cannot write its temporary copy in %s (set TMPDIR)", name,
                           temporary_directory());
    }
    return map_descriptor(copy, name, ret, err);
}

bool map_input(const char *path, struct mapped_file *ret, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_os(err, "%s", name);
    if (S_ISREG(status.st_mode))
        return map_descriptor(fd, name, ret, err);
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        return map_stream(fd, name, ret, err);
    return fail(err, ERR_UNSUPPORTED, "%s: is a %s, not a file or a pipe", name,
                S_ISDIR(status.st_mode) ? "directory" : "device");
}

void mapped_file_release(const struct mapped_file *file, size_t from, size_t to)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    from = from / page * page;
    to = MIN(to, file->size) / page * page;
    if (from < to)
        madvise((void *)(file->data + from), to - from, MADV_DONTNEED);
}

void mapped_file_close(struct mapped_file *file)
{
    if (file->size)
        munmap((void *)file->data, file->size);
    *file = (struct mapped_file){0};
}
