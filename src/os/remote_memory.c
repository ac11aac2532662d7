#include "os/remote_memory.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"
#include "event/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

// A block divides every page size, so it can be read whole or not at all.
enum { BLOCK_BYTES = 512, BLOCK_COUNT = 512, WAYS = 4, LONG_READ_BYTES = 2048 };

// Apart from its bytes, so that a search touches few cache lines.
struct block {
    uint64_t address;
    uint32_t generation; // it counts only while that is the cache's
    bool is_readable, is_used;
};

struct remote_memory {
    uint32_t pid;
    // /proc/PID/mem stays with the program that it was opened on, whatever becomes of the pid.
    int file;
    bool needs_file, is_gone;
    const struct saved_pages *saved;
    size_t saved_count;
    uint64_t begun_ns;
    uint32_t generation, evictions;
    struct block blocks[BLOCK_COUNT];
    uint8_t (*bytes)[BLOCK_BYTES];
    struct sort_entry used[BLOCK_COUNT]; // since the last renewal
    size_t used_count;
};

size_t remote_read(pid_t tid, uint64_t address, void *ret, size_t size)
{
    struct iovec ours = {ret, size}, theirs = {(void *)(uintptr_t)address, size};
    return (size_t)MAX(process_vm_readv(tid, &ours, 1, &theirs, 1, 0), 0);
}

bool remote_read_all(pid_t tid, uint64_t address, void *ret, size_t size)
{
    return remote_read(tid, address, ret, size) == size;
}

struct remote_memory *remote_memory_open(uint32_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/mem", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct remote_memory *memory = xmalloc(sizeof *memory);
    *memory = (struct remote_memory){.pid = pid,
                                     .file = file,
                                     .begun_ns = 1,
                                     .generation = 1,
                                     .bytes = xmalloc(BLOCK_COUNT * BLOCK_BYTES)};
    return memory;
}

struct remote_memory *remote_memory_of_saved(const struct saved_pages *pages, size_t count)
{
    struct remote_memory *memory = xmalloc(sizeof *memory);
    *memory = (struct remote_memory){.file = -1, .saved = pages, .saved_count = count};
    return memory;
}

void remote_memory_close(struct remote_memory *memory)
{
    if (!memory)
        return;
    close_descriptor(&memory->file);
    free(memory->bytes);
    free(memory);
}

uint64_t remote_memory_refresh(struct remote_memory *memory, uint64_t time_ns)
{
    if (memory->begun_ns >= time_ns)
        return memory->begun_ns;
    if (memory->saved)
        return memory->begun_ns = time_ns;
    memory->generation++;
    // While the program lives, address 0 gives an error and not the end of the file.
    memory->is_gone = pread(memory->file, &(char){0}, 1, 0) == 0;
    return memory->begun_ns = MAX(monotonic_now_ns(), time_ns);
}

// The kernel looks up the pages of each piece anew, so neighbours go as one.
void remote_memory_renew(struct remote_memory *memory)
{
    memory->generation++;
    struct sort_entry *used = memory->used;
    size_t count = 0, pieces = 0;
    for (size_t i = 0; i < memory->used_count; i++) {
        struct block *block = &memory->blocks[used[i].id];
        block->is_used = false;
        if (block->is_readable)
            used[count++] = (struct sort_entry){block->address, used[i].id};
    }
    insertion_sort(used, count);
    memory->used_count = 0;
    struct iovec ours[BLOCK_COUNT], theirs[BLOCK_COUNT];
    for (size_t i = 0; i < count; i++) {
        if (i && used[i - 1].key + BLOCK_BYTES == used[i].key)
            theirs[pieces - 1].iov_len += BLOCK_BYTES;
        else
            theirs[pieces++] = (struct iovec){(void *)(uintptr_t)used[i].key, BLOCK_BYTES};
        ours[i] = (struct iovec){memory->bytes[used[i].id], BLOCK_BYTES};
    }
    ssize_t bytes = count && !memory->needs_file
                        ? process_vm_readv((pid_t)memory->pid, ours, count, theirs, pieces, 0)
                        : 0;
    for (ssize_t i = 0; i < bytes / BLOCK_BYTES; i++)
        memory->blocks[used[i].id].generation = memory->generation;
}

bool remote_memory_is_gone(const struct remote_memory *memory)
{
    return memory->is_gone;
}

static bool read_saved(const struct remote_memory *memory, uint64_t address, void *ret, size_t size)
{
    for (size_t i = 0; i < memory->saved_count; i++) {
        const struct saved_pages *pages = &memory->saved[i];
        uint64_t offset = address - pages->address;
        if (offset <= pages->size && size <= pages->size - offset) {
            memcpy(ret, pages->bytes + offset, size);
            return true;
        }
    }
    return false;
}

// The call is preferred: the file is slower, and forces its way into pages that are only reserved.
// But some containers deny the call, and it fails once the first thread has ended.
static bool read_process(struct remote_memory *memory, uint64_t address, void *ret, size_t size)
{
    if (memory->is_gone || address > MIN(UINTPTR_MAX, (uint64_t)INT64_MAX) - size)
        return false;
    if (!memory->needs_file) {
        size_t count = remote_read((pid_t)memory->pid, address, ret, size);
        if (count || !size || errno == EFAULT)
            return count == size;
        memory->needs_file = true;
    }
    return pread(memory->file, ret, size, (off_t)address) == (ssize_t)size;
}

bool remote_memory_read_uncached(struct remote_memory *memory, uint64_t address, void *ret,
                                 size_t size)
{
    bool ok = memory->saved ? read_saved(memory, address, ret, size)
                            : read_process(memory, address, ret, size);
    if (!ok)
        memset(ret, 0, size);
    return ok;
}

// Takes the place of a block that is out of date, if its set has one.
static uint32_t load_block(struct remote_memory *memory, uint32_t set, uint64_t address)
{
    uint32_t id = set;
    while (id < set + WAYS && memory->blocks[id].generation == memory->generation)
        id++;
    if (id == set + WAYS)
        id = set + memory->evictions++ % WAYS;
    struct block *block = &memory->blocks[id];
    block->address = address;
    block->generation = memory->generation;
    block->is_readable = read_process(memory, address, memory->bytes[id], BLOCK_BYTES);
    return id;
}

// The bytes from `address` to the end of its block, or NULL.
static inline const uint8_t *cached_bytes(struct remote_memory *memory, uint64_t address)
{
    uint64_t start = address - address % BLOCK_BYTES;
    uint32_t set = hash_word(start) % (BLOCK_COUNT / WAYS) * WAYS, id = set;
    while (id < set + WAYS && (memory->blocks[id].address != start ||
                               memory->blocks[id].generation != memory->generation))
        id++;
    if (id == set + WAYS)
        id = load_block(memory, set, start);
    struct block *block = &memory->blocks[id];
    if (!block->is_used)
        memory->used[memory->used_count++].id = id;
    block->is_used = true;
    return block->is_readable ? memory->bytes[id] + address % BLOCK_BYTES : NULL;
}

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *ret, size_t size)
{
    if (memory->saved || size >= LONG_READ_BYTES)
        return remote_memory_read_uncached(memory, address, ret, size);
    for (size_t done = 0; done < size;) {
        size_t count = MIN(size - done, (size_t)(BLOCK_BYTES - (address + done) % BLOCK_BYTES));
        const uint8_t *bytes = cached_bytes(memory, address + done);
        if (!bytes) {
            memset(ret, 0, size);
            return false;
        }
        memcpy((uint8_t *)ret + done, bytes, count);
        done += count;
    }
    return true;
}

// With a constant size, the copy is one instruction.
static inline void read_number(struct remote_memory *memory, uint64_t address, void *ret,
                               size_t size)
{
    const uint8_t *bytes = memory->saved || address % size ? NULL : cached_bytes(memory, address);
    if (bytes)
        memcpy(ret, bytes, size);
    else
        remote_memory_read(memory, address, ret, size);
}

bool remote_memory_read_text(struct remote_memory *memory, uint64_t address, char *ret, size_t size)
{
    // In aligned pieces, since the text may end just before memory that cannot be read.
    enum { PIECE_BYTES = 64 };
    for (size_t done = 0; done < size;) {
        size_t count = MIN(size - done, (size_t)(PIECE_BYTES - (address + done) % PIECE_BYTES));
        if (!remote_memory_read(memory, address + done, ret + done, count))
            break;
        if (memchr(ret + done, '\0', count))
            return true;
        done += count;
    }
    memset(ret, 0, size);
    return false;
}

uint8_t remote_u8(struct remote_memory *memory, uint64_t address)
{
    uint8_t value;
    read_number(memory, address, &value, sizeof value);
    return value;
}

uint16_t remote_u16(struct remote_memory *memory, uint64_t address)
{
    uint16_t value;
    read_number(memory, address, &value, sizeof value);
    return value;
}

uint32_t remote_u32(struct remote_memory *memory, uint64_t address)
{
    uint32_t value;
    read_number(memory, address, &value, sizeof value);
    return value;
}

uint64_t remote_u64(struct remote_memory *memory, uint64_t address)
{
    uint64_t value;
    read_number(memory, address, &value, sizeof value);
    return value;
}
