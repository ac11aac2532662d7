// Another process's memory, as a reader sees it: untrusted bytes that change while they are read.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// For a single look. Returns how many bytes came before the first that cannot be read.
size_t remote_read(pid_t tid, uint64_t address, void *ret, size_t size);
bool remote_read_all(pid_t tid, uint64_t address, void *ret, size_t size);

// For following pointers: it caches, so that this takes few system calls. One thread at a time.
struct remote_memory;

// The program that `pid` runs now: once that has ended or called exec, nothing can be read. NULL,
// with errno set, if the process is closed to us.
struct remote_memory *remote_memory_open(uint32_t pid);

struct saved_pages {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

// In place of a process, for tests. Borrows the array and the bytes, which may change later.
struct remote_memory *remote_memory_of_saved(const struct saved_pages *pages, size_t count);
void remote_memory_close(struct remote_memory *memory); // Accepts NULL.

// Drops the cache if it was begun before `time_ns`, on CLOCK_MONOTONIC. Returns when it was begun:
// all that is read from here on is at least that new.
uint64_t remote_memory_refresh(struct remote_memory *memory, uint64_t time_ns);
// Drops the cache, and fills it anew, in one system call, with what was read since the last such
// call. For a reader that is in a hurry, and mostly follows the same pointers each time.
void remote_memory_renew(struct remote_memory *memory);
// Whether the program had ended at the last refresh.
bool remote_memory_is_gone(const struct remote_memory *memory);

// Each gives zeros and false unless all the bytes can be read.
bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *ret, size_t size);
bool remote_memory_read_uncached(struct remote_memory *memory, uint64_t address, void *ret,
                                 size_t size);
// False too if the text and its NUL take more than `size` bytes.
bool remote_memory_read_text(struct remote_memory *memory, uint64_t address, char *ret,
                             size_t size);

// Each is 0 if it cannot be read.
uint8_t remote_u8(struct remote_memory *memory, uint64_t address);
uint16_t remote_u16(struct remote_memory *memory, uint64_t address);
uint32_t remote_u32(struct remote_memory *memory, uint64_t address);
uint64_t remote_u64(struct remote_memory *memory, uint64_t address);
