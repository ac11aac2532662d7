#include "live/stdio_buffer.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbols.h"
#include "binary/file_search.h"
#include "os/folders.h"
#include "os/proc.h"
#include "os/remote_memory.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_STREAMS = 4096, MAX_BUFFER_BYTES = 8 << 20, ATTEMPTS = 3 };

static uint64_t address_of_export(uint32_t pid, const struct mapping_event *mapping,
                                  const char *name)
{
    struct file_search search = {.options.is_live = true};
    hold_budget_init(&search.budget);
    struct module_identity identity = {.path = mapping->path, .inode = mapping->inode};
    struct elf_file *elf =
        find_mapped_binary(&search, &identity, pid, mapping->start, mapping->start + mapping->size);
    struct elf_export symbol;
    uint64_t address = 0;
    // Its structures are read as our own, so it must be of our word size and byte order.
    bool is_found = elf_find_export(elf, name, &symbol) && !elf->swap &&
                    elf->is_64_bit == (sizeof(void *) == 8);
    for (size_t i = 0; is_found && i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            address = mapping->start - mapping->file_offset + segment->offset - segment->svma +
                      symbol.svma;
    }
    elf_file_close(elf);
    return address;
}

static bool read_memory(uint32_t pid, const void *address, void *ret, size_t size)
{
    return remote_read_all((pid_t)pid, (uintptr_t)address, ret, size);
}

// The head of glibc's list of all streams, as an address in that process.
static const void *first_stream(uint32_t pid)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(pid);
    const void *first = NULL;
    vec_each (mapping, &mappings.all) {
        const char *name = path_basename(mapping->path);
        if (starts_with(name, "libc.so.6") || starts_with(name, "libc-2.")) {
            uintptr_t list = (uintptr_t)address_of_export(pid, mapping, "_IO_list_all");
            return read_memory(pid, (const void *)list, &first, sizeof first) ? first : NULL;
        }
    }
    return NULL;
}

static int open_if_named(uint32_t pid, int their_fd, const char *path)
{
    AUTO_FREE char *link = xasprintf("/proc/%" PRIu32 "/fd/%d", pid, their_fd);
    char target[PATH_MAX];
    return read_link(AT_FDCWD, link, target) && text_equal(target, path) ? open_regular(link, NULL)
                                                                         : -1;
}

// Between its write and the return from it, a buffer still holds what the file now ends with.
static bool was_just_flushed(int fd, const struct stdio_buffer *held)
{
    size_t size = held->bytes.count;
    AUTO_FREE uint8_t *end = xmalloc(size);
    return size <= held->file_bytes && read_at(fd, end, size, held->file_bytes - size) == size &&
           memcmp(end, held->bytes.items, size) == 0;
}

// False if the file grew meanwhile.
static bool copy_buffer(uint32_t pid, const void *address, int fd, struct stdio_buffer *ret)
{
    struct stat before, after;
    struct _IO_FILE stream;
    if (fstat(fd, &before) != 0 || !read_memory(pid, address, &stream, sizeof stream))
        return false;
    size_t size = (uintptr_t)stream._IO_write_ptr - (uintptr_t)stream._IO_write_base;
    if (!size || size > MAX_BUFFER_BYTES)
        return false;
    ret->bytes.count = 0;
    vec_reserve(&ret->bytes, size);
    ret->bytes.count = size;
    ret->file_bytes = (uint64_t)before.st_size;
    return read_memory(pid, stream._IO_write_base, ret->bytes.items, size) &&
           fstat(fd, &after) == 0 && after.st_size == before.st_size && !was_just_flushed(fd, ret);
}

int stdio_buffer_read(uint32_t pid, const char *path, struct stdio_buffer *ret)
{
    *ret = (struct stdio_buffer){0};
    const void *address = first_stream(pid);
    struct _IO_FILE stream;
    for (int i = 0; i < MAX_STREAMS && address && read_memory(pid, address, &stream, sizeof stream);
         i++, address = stream._chain) {
        int fd = open_if_named(pid, stream._fileno, path);
        for (int attempt = 0; fd >= 0 && attempt < ATTEMPTS; attempt++)
            if (copy_buffer(pid, address, fd, ret))
                return fd;
        close_descriptor(&fd);
    }
    return -1;
}
