#include "format/jit/file_window.h"

#include "base/file.h"

#include <sys/stat.h>

enum { SMALLEST_READ_BYTES = 2048, LARGEST_READ_BYTES = 128 * 1024, NEAR_BYTES = 4096 };

const uint8_t *file_window_fill(struct file_window *window, uint64_t offset, size_t size)
{
    // Reads grow while they follow one another, and start small again after a jump.
    bool follows = offset - window->offset <= window->bytes.count + NEAR_BYTES;
    size_t usual = follows ? MIN(window->bytes.count * 2, LARGEST_READ_BYTES) : 0;
    size_t wanted = MAX(MAX(usual, SMALLEST_READ_BYTES), size);
    window->bytes.count = 0;
    if (size > LARGEST_READ_BYTES && add_saturating(offset, size) > file_window_size(window))
        return NULL;
    vec_reserve(&window->bytes, wanted);
    window->offset = offset;
    window->bytes.count = read_at(window->fd, window->bytes.items, wanted, offset);
    return window->bytes.count >= size ? window->bytes.items : NULL;
}

uint64_t file_window_size(const struct file_window *window)
{
    struct stat status;
    return fstat(window->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void file_window_close(struct file_window *window)
{
    close_descriptor(&window->fd);
    buffer_free(&window->bytes);
}
