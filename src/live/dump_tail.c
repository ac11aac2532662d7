#include "live/dump_tail.h"

#include "base/file.h"
#include "format/jit/files.h"
#include "format/jit/jitdump_details.h"
#include "live/stdio_buffer.h"

#include <sys/mman.h>

enum { LARGEST_TAIL_BYTES = 16 << 20 };

static bool find_last_load(const struct space *space, const struct code_source *source,
                           struct code_event *ret)
{
    const struct process *process = space_process(space, source->pid, UINT64_MAX);
    for (size_t i = process_code_count(process); i--;) {
        struct jit_code code = space_code(space, process_code_id(process, i));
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
    if (jit_file_classify(source->path).kind != JIT_FILE_DUMP)
        return NULL;
    struct stdio_buffer held;
    CLEANUP(file_window_close)
    struct file_window window = {.fd = stdio_buffer_read(source->pid, source->path, &held)};
    struct jitdump_header header;
    struct code_event last;
    int fd = -1;
    if (jitdump_read_header(window.fd, source->path, &header, NULL))
        fd = join_tail(&window, &header,
                       find_last_load(space, source, &last)
                           ? jitdump_end_of_load(&window, &header, &last)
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
