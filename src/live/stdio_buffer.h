// What a running process has written to a stdio stream and not flushed yet. The process is only
// read, as a debugger would, and must use a glibc of our word size.
#pragma once

#include "base/buffer.h"

struct stdio_buffer {
    struct buffer bytes; // for the caller to free
    uint64_t file_bytes; // the size of the file that they continue
};

// `path` is as the process sees it. Returns the file, opened for reading; -1 if nothing is held
// back or that cannot be told.
int stdio_buffer_read(uint32_t pid, const char *path, struct stdio_buffer *ret);
