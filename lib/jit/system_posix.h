// Where Linux, Android and macOS differ, for system_posix.c alone.
#pragma once

#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__

#include <mach/mach_time.h>

#define SYSTEM_CLOCK SYS_CLOCK_MACH_NS
#define HAS_TSC 0
#define OPEN_FOLDER O_RDONLY

static inline uint64_t system_clock_ns(void)
{
    mach_timebase_info_data_t unit;
    mach_timebase_info(&unit);
    uint64_t ticks = mach_absolute_time();
    return ticks / unit.denom * unit.numer + ticks % unit.denom * unit.numer / unit.denom;
}

static inline const char *trusted_variable(const char *name)
{
    return issetugid() ? NULL : getenv(name);
}

static inline uint32_t system_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return (uint32_t)id;
}

// There is no posix_fallocate, so the space is taken by writing it. The file's header is kept.
static inline int take_space(const struct sys_file *file, uint64_t offset, size_t size)
{
    static const char zeros[4096];
    for (uint64_t at = offset > file->size ? offset : file->size; at < offset + size;) {
        ssize_t written =
            pwrite((int)file->handle, zeros, sizeof zeros - at % sizeof zeros, (off_t)at);
        if (written <= 0)
            return written ? errno : EIO;
        at += (uint64_t)written;
    }
    return 0;
}

#define wipe_in_children(memory, size) ((void)0)
#define keep_from_children(memory, size) ((void)0)

#else

#include <sys/auxv.h>
#include <sys/syscall.h>

#define SYSTEM_CLOCK SYS_CLOCK_MONOTONIC_NS
#if defined(__x86_64__) || defined(__i386__)
#define HAS_TSC 1
#else
#define HAS_TSC 0
#endif
#define OPEN_FOLDER O_PATH

static inline uint64_t system_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline const char *trusted_variable(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : getenv(name);
}

static inline uint32_t system_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

static inline int take_space(const struct sys_file *file, uint64_t offset, size_t size)
{
    return posix_fallocate((int)file->handle, (off_t)offset, (off_t)size);
}

#define wipe_in_children(memory, size) madvise(memory, size, MADV_WIPEONFORK)
#define keep_from_children(memory, size) madvise(memory, size, MADV_DONTFORK)

#endif

// Returns whether the thread was. Android cancels no threads.
static inline bool set_cancellable(bool is_cancellable)
{
#ifdef __ANDROID__
    return is_cancellable;
#else
    int before;
    pthread_setcancelstate(is_cancellable ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE,
                           &before);
    return before == PTHREAD_CANCEL_ENABLE;
#endif
}
