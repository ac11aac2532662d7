// The bytes of a file as they were when it was opened. They outlast its name. If someone overwrites
// or truncates the file, reads fail: nothing here faults, and nothing returns the new content.
//
// Any thread may read.
#pragma once

#include "base/memory.h"

#include <stdatomic.h>

// What the files of one set may still use. Files beyond it are held by a mapping alone.
struct hold_budget {
    atomic_long descriptors, copied_bytes;
};

struct held_file;

void hold_budget_init(struct hold_budget *budget);

// Takes over `fd`, which was opened from `path`. NULL on failure. `budget` must outlive the file.
struct held_file *held_file_adopt(int fd, const char *path, struct hold_budget *budget);
// Takes over `bytes`, which come from malloc.
NEVER_NULL struct held_file *held_file_of_bytes(void *bytes, size_t size, const char *name);
void held_file_close(struct held_file *file); // Accepts NULL.

// Copies a small file into memory, so that it even outlasts being overwritten. Only before the file
// is shared between threads.
void held_file_copy_if_small(struct held_file *file);
// Names bytes, such as a build id, that stand for the whole content: while they and the size stay,
// a new modification time means nothing. Only before the file is shared between threads.
void held_file_set_fingerprint(struct held_file *file, uint64_t offset, size_t size);

const char *held_file_path(const struct held_file *file);
uint64_t held_file_size(const struct held_file *file);
bool held_file_is_deleted(const struct held_file *file); // Or out of our sight.
// Whether the file itself has been written to, even if a copy keeps the old bytes readable.
bool held_file_was_rewritten(struct held_file *file);

bool held_file_read(struct held_file *file, uint64_t offset, size_t size, void *ret);
// The same into new memory, followed by a NUL. The caller frees it. NULL on failure.
void *held_file_copy(struct held_file *file, uint64_t offset, uint64_t size);

// Passes [offset, offset + size) on in blocks of HELD_BLOCK_BYTES, until `take` returns false.
enum { HELD_BLOCK_BYTES = 96 * 1024 }; // holds whole ELF symbols and relocations
bool held_file_stream(struct held_file *file, uint64_t offset, uint64_t size,
                      bool (*take)(void *context, const uint8_t *block, size_t size),
                      void *context);
