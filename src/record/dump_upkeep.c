#include "record/dump_upkeep.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "format/companion.h"
#include "format/jitdump_details.h"
#include "record/stdio_buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HOLE_RECORD = 0x484f4c45,
    SMALLEST_HOLE_BYTES = 8192, // a smaller one may not hold a whole block
    LARGEST_HOLE_BYTES = 1 << 30,
    LARGEST_TAIL_BYTES = 16 << 20,
};

// Where the load's own record ends, or 0 if that cannot be found.
static uint64_t end_of_load(struct file_window *window, const struct code_event *load)
{
    for (uint64_t offset = load->key;;) {
        const uint8_t *bytes = file_window_at(window, offset, JITDUMP_RECORD_HEADER_BYTES);
        uint32_t size = bytes ? load_u32(bytes + 4, false) : 0;
        if (size < JITDUMP_RECORD_HEADER_BYTES)
            return 0;
        bytes = load_u32(bytes, false) == JITDUMP_LOAD && size > LOAD_NAME_AT
                    ? file_window_at(window, offset + LOAD_ADDRESS_AT, 8)
                    : NULL;
        offset += size;
        if (bytes && load_u64(bytes, false) == load->address)
            return offset;
    }
}

static bool read_native_header(int fd, const char *path, struct jitdump_header *ret)
{
    struct error ignored;
    return fd >= 0 && jitdump_read_header(fd, path, ret, &ignored) && !ret->swap;
}

// Other users can write to the scratch folder, so what was opened is checked, not the path.
static int open_own_dump(const char *path, const struct rotation *rotation)
{
    struct error ignored;
    AUTO_CLOSE int fd = rotation->owns_dump(rotation->context, path)
                            ? open_regular_at(AT_FDCWD, path, O_NOFOLLOW, &ignored)
                            : -1;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *real = realpath(link, NULL);
    struct stat status;
    if (!real || !rotation->owns_dump(rotation->context, real) || fstat(fd, &status) != 0 ||
        status.st_nlink != 1)
        return -1;
    return open(link, O_RDWR | O_CLOEXEC);
}

static void cut_hole(int fd, uint64_t start, uint64_t end)
{
    while (end > start && end - start >= SMALLEST_HOLE_BYTES) {
        uint64_t size = end - start > UINT32_MAX ? LARGEST_HOLE_BYTES : end - start;
        const uint32_t header[JITDUMP_RECORD_HEADER_BYTES / 4] = {HOLE_RECORD, (uint32_t)size};
        if (pwrite(fd, header, sizeof header, (off_t)start) == sizeof header)
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)(start + sizeof header), (off_t)(size - sizeof header));
        start += size;
    }
}

void dump_cut_dead_code(const struct code_source *source, bool has_ended,
                        const struct rotation *rotation)
{
    if (companion_classify(source->path).kind != COMPANION_DUMP)
        return;
    CLEANUP(file_window_close)
    struct file_window window = {.fd = open_own_dump(source->path, rotation)};
    struct jitdump_header header;
    if (!read_native_header(window.fd, source->path, &header))
        return;
    VEC(struct code_event) loads = {0};
    for (size_t i = 0; i < source->events.count; i++)
        if (source->events.items[i].change == CODE_LOAD)
            vec_push(&loads, source->events.items[i]);
    vec_sort_by(&loads, key);
    uint64_t kept_until = header.size;
    vec_each (load, &loads) {
        cut_hole(window.fd, kept_until, load->key);
        uint64_t end = end_of_load(&window, load);
        kept_until = end ? MAX(kept_until, end) : UINT64_MAX;
    }
    vec_free(&loads);
    if (has_ended)
        cut_hole(window.fd, kept_until, file_window_size(&window));
}

// Ids rise in the order of the dump.
static bool find_last_load(const struct space *space, const struct code_source *source,
                           struct code_event *ret)
{
    for (size_t id = space_code_count(space); id--;) {
        struct jit_code code = space_code(space, (uint32_t)id);
        if (code.source == source) {
            *ret = code.load;
            return true;
        }
    }
    return false;
}

// The header, the file from `start` on, and what is still in the buffer.
static int join_tail(struct file_window *window, const struct jitdump_header *header,
                     uint64_t start, const struct stdio_buffer *held)
{
    if (!start || start > held->file_bytes || held->file_bytes - start > LARGEST_TAIL_BYTES ||
        header->size > LARGEST_TAIL_BYTES)
        return -1;
    CLEANUP(buffer_free) struct buffer tail = {0};
    vec_reserve(&tail, header->size + (held->file_bytes - start));
    tail.count = read_at(window->fd, tail.items, header->size, 0);
    tail.count += read_at(window->fd, tail.items + tail.count, held->file_bytes - start, start);
    buffer_bytes(&tail, held->bytes.items, held->bytes.count);
    int fd = memfd_create("dump-tail", MFD_CLOEXEC);
    if (fd >= 0 && !write_all(fd, tail.items, tail.count))
        close_descriptor(&fd);
    return fd;
}

struct code_source *dump_open_unflushed(const struct code_source *source, const struct space *space,
                                        const struct clocks *clocks, struct warnings *warnings)
{
    if (companion_classify(source->path).kind != COMPANION_DUMP ||
        companion_is_from_library(source->path))
        return NULL;
    struct stdio_buffer held;
    CLEANUP(file_window_close)
    struct file_window window = {.fd = stdio_buffer_read(source->pid, source->path, &held)};
    struct jitdump_header header;
    struct code_event last;
    int fd = -1;
    if (read_native_header(window.fd, source->path, &header))
        fd = join_tail(&window, &header,
                       find_last_load(space, source, &last) ? end_of_load(&window, &last)
                                                            : header.size,
                       &held);
    buffer_free(&held.bytes);
    if (fd < 0)
        return NULL;
    struct code_source *tail = jitdump_open(fd, source->path, clocks, warnings);
    tail->pid = source->pid;
    tail->process_time_ns = source->process_time_ns;
    tail->ops->read_more(tail, monotonic_now_ns(), false);
    return tail;
}
