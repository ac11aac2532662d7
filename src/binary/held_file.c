#include "binary/held_file.h"

#include "base/file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 512,
    SMALL_FILE_BYTES = 2 << 20,
    ALL_COPIES_BYTES = 8 << 20,
    FINGERPRINT_BYTES = 20,
};

struct held_file {
    char *path;
    struct stat opened;
    struct hold_budget *budget;
    // The content comes from the first of these that is set.
    uint8_t *copy;
    int fd;
    struct mapped_file mapping;

    uint64_t fingerprint_offset;
    size_t fingerprint_size;
    uint8_t fingerprint[FINGERPRINT_BYTES];
    atomic_bool was_rewritten;
};

void hold_budget_init(struct hold_budget *budget)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    atomic_init(&budget->descriptors, (long)MIN(limit.rlim_cur / 4, MAX_DESCRIPTORS));
    atomic_init(&budget->copied_bytes, ALL_COPIES_BYTES);
}

static bool spend(atomic_long *left, long amount)
{
    if (atomic_fetch_sub(left, amount) >= amount)
        return true;
    atomic_fetch_add(left, amount);
    return false;
}

struct held_file *held_file_adopt(int fd, const char *path, struct hold_budget *budget)
{
    struct held_file *file = xcalloc(1, sizeof *file);
    *file = (struct held_file){.path = xstrdup(path), .budget = budget, .fd = -1};
    bool is_held = fstat(fd, &file->opened) == 0;
    if (is_held && spend(&budget->descriptors, 1)) {
        file->fd = fd;
        return file;
    }
    is_held = is_held && map_descriptor(fd, path, &file->mapping, NULL);
    close(fd);
    if (is_held)
        return file;
    held_file_close(file);
    return NULL;
}

struct held_file *held_file_of_bytes(void *bytes, size_t size, const char *name)
{
    struct held_file *file = xcalloc(1, sizeof *file);
    *file = (struct held_file){
        .path = xstrdup(name), .opened.st_size = (off_t)size, .copy = bytes, .fd = -1};
    return file;
}

void held_file_close(struct held_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        atomic_fetch_add(&file->budget->descriptors, 1);
    close_descriptor(&file->fd);
    mapped_file_close(&file->mapping);
    if (file->copy && file->budget)
        atomic_fetch_add(&file->budget->copied_bytes, (long)held_file_size(file));
    free(file->copy);
    free(file->path);
    free(file);
}

const char *held_file_path(const struct held_file *file)
{
    return file->path;
}

uint64_t held_file_size(const struct held_file *file)
{
    return (uint64_t)file->opened.st_size;
}

static bool read_current(const struct held_file *file, uint64_t offset, size_t size, void *ret)
{
    if (file->fd >= 0)
        return read_at(file->fd, ret, size, offset) == size;
    // Where touching the mapping would raise SIGBUS, the kernel's own copy just fails.
    struct iovec to = {ret, size}, from = {(void *)(file->mapping.data + offset), size};
    bool is_whole = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
    mapped_file_release(&file->mapping, 0, file->mapping.size);
    return is_whole;
}

// False if its name now leads elsewhere, and only a mapping holds it.
static bool stat_again(const struct held_file *file, struct stat *ret)
{
    return (file->fd >= 0 ? fstat(file->fd, ret) : stat(file->path, ret)) == 0 &&
           ret->st_ino == file->opened.st_ino && ret->st_dev == file->opened.st_dev;
}

bool held_file_is_deleted(const struct held_file *file)
{
    struct stat now;
    return !stat_again(file, &now) || !now.st_nlink;
}

static bool looks_rewritten(const struct held_file *file)
{
    const struct stat *then = &file->opened;
    struct stat now;
    bool is_same_inode = stat_again(file, &now);
    if (is_same_inode && now.st_size != then->st_size)
        return true;
    if (is_same_inode && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return false;
    if (!file->fingerprint_size)
        return is_same_inode;
    uint8_t fingerprint[FINGERPRINT_BYTES];
    return !read_current(file, file->fingerprint_offset, file->fingerprint_size, fingerprint) ||
           memcmp(fingerprint, file->fingerprint, file->fingerprint_size) != 0;
}

bool held_file_was_rewritten(struct held_file *file)
{
    if (file->budget && !file->was_rewritten && looks_rewritten(file))
        file->was_rewritten = true;
    return file->was_rewritten;
}

static bool contains(const struct held_file *file, uint64_t offset, uint64_t size)
{
    return offset <= held_file_size(file) && size <= held_file_size(file) - offset;
}

bool held_file_read(struct held_file *file, uint64_t offset, size_t size, void *ret)
{
    if (!contains(file, offset, size))
        return false;
    if (file->copy) {
        memcpy(ret, file->copy + offset, size);
        return true;
    }
    // A write stamps the file before it changes any byte, so asking afterwards leaves no window.
    return read_current(file, offset, size, ret) && !held_file_was_rewritten(file);
}

void *held_file_copy(struct held_file *file, uint64_t offset, uint64_t size)
{
    // A sparse file can be larger than memory, so this allocation may fail.
    char *bytes = contains(file, offset, size) && size < SIZE_MAX / 2 ? malloc(size + 1) : NULL;
    if (!bytes || !held_file_read(file, offset, size, bytes)) {
        free(bytes);
        return NULL;
    }
    bytes[size] = '\0';
    return bytes;
}

bool held_file_stream(struct held_file *file, uint64_t offset, uint64_t size,
                      bool (*take)(void *context, const uint8_t *block, size_t size), void *context)
{
    if (!contains(file, offset, size))
        return false;
    AUTO_FREE uint8_t *block = xmalloc(HELD_BLOCK_BYTES);
    for (uint64_t done = 0; done < size; done += HELD_BLOCK_BYTES) {
        size_t step = MIN(size - done, HELD_BLOCK_BYTES);
        if (!held_file_read(file, offset + done, step, block) || !take(context, block, step))
            return false;
    }
    return true;
}

void held_file_copy_if_small(struct held_file *file)
{
    uint64_t size = held_file_size(file);
    if (!file->copy && size <= SMALL_FILE_BYTES && spend(&file->budget->copied_bytes, (long)size))
        file->copy = held_file_copy(file, 0, size);
}

void held_file_set_fingerprint(struct held_file *file, uint64_t offset, size_t size)
{
    size = MIN(size, FINGERPRINT_BYTES);
    if (held_file_read(file, offset, size, file->fingerprint)) {
        file->fingerprint_offset = offset;
        file->fingerprint_size = size;
    }
}
