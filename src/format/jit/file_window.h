// Reads a file that may still be growing, or shrink, through a buffer. A mapping would hold its
// pages in memory, and raise SIGBUS if its writer truncated it.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct file_window {
    int fd;
    uint64_t offset;
    struct buffer bytes;
};

const uint8_t *file_window_fill(struct file_window *window, uint64_t offset, size_t size);

// The bytes at [offset, offset + size), or NULL if the file ends before. Valid until the next call.
static inline const uint8_t *file_window_at(struct file_window *window, uint64_t offset,
                                            size_t size)
{
    uint64_t skipped = offset - window->offset;
    if (skipped < window->bytes.count && size <= window->bytes.count - skipped)
        return window->bytes.items + skipped;
    return file_window_fill(window, offset, size);
}

// The same as a cursor, which is empty if the file ends before.
static inline struct cursor file_window_cursor(struct file_window *window, uint64_t offset,
                                               size_t size, bool swap)
{
    const uint8_t *bytes = file_window_at(window, offset, size);
    return cursor_over(bytes, bytes ? size : 0, swap);
}

uint64_t file_window_size(const struct file_window *window); // As it is now.
void file_window_close(struct file_window *window);          // Closes the descriptor too.
