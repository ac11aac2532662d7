// All that the library needs of the operating system. POSIX and Windows each have one file behind
// this header. A function that returns an int gives 0 or an errno value. Any of them may change
// errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SYS_PATH_BYTES = 4096 };

// Stored in file headers.
enum sys_clock { SYS_CLOCK_MONOTONIC_NS, SYS_CLOCK_TSC, SYS_CLOCK_QPC, SYS_CLOCK_MACH_NS };

// All zeros is a closed file.
struct sys_file {
    bool is_open;
    intptr_t handle;
    uint64_t device, inode;
    uint64_t size;
    void *announcement;
    const char *folder; // borrowed; with the name, it finds the file again
    char name[32];
};

// NULL if it is unset or empty, or if the process has more rights than its caller.
const char *jitsight_sys_environment(const char *name);
enum sys_clock jitsight_sys_choose_clock(void);
uint64_t jitsight_sys_time(enum sys_clock clock);
uint32_t jitsight_sys_process_id(void);
uint32_t jitsight_sys_thread_id(void); // Without a system call, after a thread's first.

// Zeroed memory that a forked child finds zeroed again, or NULL. Every call gives the same memory,
// and must ask for the same size. The lock may be used once this has succeeded.
void *jitsight_sys_process_memory(size_t size);
// The library's one lock. False if this thread is already inside it.
bool jitsight_sys_lock(void);
void jitsight_sys_unlock(void);

// Zeroed pages, or NULL. Safe in a signal handler.
void *jitsight_sys_allocate(size_t size);
void jitsight_sys_release(void *memory, size_t size);

// The absolute path of an existing folder in which this process may create files.
int jitsight_sys_resolve_folder(const char *path, char ret[SYS_PATH_BYTES]);
// Makes a folder with a new name inside `parent`, for this user alone.
int jitsight_sys_make_private_folder(const char *parent, char ret[SYS_PATH_BYTES]);

// Creates FOLDER/PREFIX-PID.SUFFIX with this header, and announces it to profilers.
int jitsight_sys_file_create(struct sys_file *file, const char *folder, const char *prefix,
                             const char *suffix, const void *header, size_t header_size);
int jitsight_sys_file_append(struct sys_file *file, const void *data, size_t size); // One write.
// Takes disk space for this part of the file, and maps it shared for the life of the process.
int jitsight_sys_file_map(struct sys_file *file, uint64_t offset, size_t size, void **ret);
void jitsight_sys_file_close(struct sys_file *file);
// For a file that the parent process opened.
void jitsight_sys_file_forget(struct sys_file *file);
