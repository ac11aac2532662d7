// Reading files whose names may come from an untrusted profile.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// Opens a regular file for reading, and refuses anything else without opening it: a FIFO would
// block, and opening a device can act on it. Returns the descriptor, or -1.
int open_regular(const char *path, struct error *err);
// The same, relative to a directory. With O_NOFOLLOW in `flags`, a symbolic link is refused.
int open_regular_at(int directory_fd, const char *path, int flags, struct error *err);

// Appends the whole file, which may be one of /proc or /sys. More than `limit_bytes` is an error.
bool read_file(const char *path, size_t limit_bytes, struct buffer *ret, struct error *err);

// Reads until `size` bytes or the end of the file, and returns how many that were.
size_t read_at(int fd, void *buffer, size_t size, uint64_t offset);
bool write_all(int fd, const void *data, size_t size); // Sets errno on failure.

// Raises our limit on open files as far as allowed: each process of a profile may have a dump.
void allow_many_files(void);

// $TMPDIR, or /tmp.
const char *temporary_directory(void);

struct mapped_file {
    const uint8_t *data; // never NULL while mapped
    size_t size;
};

// The descriptor may be closed afterwards. `name` is for the error.
bool map_descriptor(int fd, const char *name, struct mapped_file *ret, struct error *err);
// Maps an input that the user named. "-" is standard input. A pipe is first copied to a nameless
// temporary file, so that it can be read twice in bounded memory.
bool map_input(const char *path, struct mapped_file *ret, struct error *err);
// Gives the pages within [from, to) back. They are read again if touched again.
void mapped_file_release(const struct mapped_file *file, size_t from, size_t to);
void mapped_file_close(struct mapped_file *file); // Accepts all zeros.
