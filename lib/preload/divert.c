// Sends the files that our switches cause to a private folder. Runtimes fix those paths themselves.
#include "preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic enum diverted_files diverted;
static const char *diverted_runtime;
static const char *_Atomic folder;
// Another JIT in the process may write a dump of its own, so only the first one's path is ours.
static char dump_folder[PATH_MAX];
static atomic_bool is_dump_folder_known;
static _Atomic int fresh_dump_fd = -1; // between its open and its fdopen

bool divert_files(const char *runtime, enum diverted_files files)
{
    if (diverted) { // The two would write to one path.
        leave_note(NOTE_SECOND_RUNTIME, "");
        return false;
    }
    folder = make_folder(runtime);
    diverted_runtime = runtime;
    // Erlang has its switch already, and its dump must not spill.
    if (folder || strcmp(runtime, "erlang") == 0)
        diverted = files;
    return folder != NULL;
}

void announce_file(int fd)
{
    (void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

static int open_in_folder(const char *name, int flags)
{
    char path[PATH_MAX];
    if (!folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return -1;
    return openat(AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

// Some runtimes die when they cannot open their map, as after the recording has ended.
int open_diverted(const char *name, int flags)
{
    int fd = open_in_folder(name, flags);
    if (fd < 0 && errno == EACCES) { // The process has changed its user.
        folder = make_folder(diverted_runtime);
        fd = open_in_folder(name, flags);
    }
    return fd >= 0 ? fd : openat(AT_FDCWD, "/dev/null", O_RDWR | O_CLOEXEC);
}

static int open_map(const char *name, int flags)
{
    int fd = open_diverted(name, flags);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > 0)
        return fd; // Ruby opens its map again for each line.
    int readable = open_in_folder(name, O_RDONLY);
    if (readable >= 0) {
        announce_file(readable);
        close(readable);
    }
    return fd;
}

// V8 logs to standard output unless it gets a regular file. This one can never grow.
static int open_discarded_log(const char *name, int flags)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return open_in_folder(name, flags);
    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW);
    return fd;
}

static bool is_named_for_us(const char *name, const char *prefix, const char *suffix)
{
    char *end;
    return starts_with(name, prefix) && strtol(name + strlen(prefix), &end, 10) == getpid() &&
           strcmp(end, suffix) == 0;
}

static bool is_runtime_dump(const char *path)
{
    size_t length = base_name(path) - path;
    if (!is_named_for_us(path + length, "jit-", ".dump") || length >= sizeof dump_folder)
        return false;
    if (!atomic_exchange(&is_dump_folder_known, true))
        memcpy(dump_folder, path, length);
    return strlen(dump_folder) == length && memcmp(dump_folder, path, length) == 0;
}

enum file_kind { FILE_OTHER, FILE_DUMP, FILE_MAP, FILE_LOG };

static enum file_kind classify_file(const char *path, int flags)
{
    if (!diverted || !(flags & O_CREAT) || !path)
        return FILE_OTHER;
    if ((diverted & (DIVERT_DUMP | UNBUFFER_DUMP)) && is_runtime_dump(path))
        return FILE_DUMP;
    if ((diverted & DIVERT_MAP) && (is_named_for_us(path, "/tmp/perf-", ".map") ||
                                    is_named_for_us(path, "/tmp/perfinfo-", ".map")))
        return FILE_MAP;
    if ((diverted & DISCARD_LOG) && fnmatch("isolate-0x*-v8.log", path, FNM_PATHNAME) == 0)
        return FILE_LOG;
    return FILE_OTHER;
}

static int open_runtime_file(enum file_kind kind, const char *path, int flags, mode_t mode)
{
    if (kind == FILE_LOG)
        return open_discarded_log(path, flags);
    if (kind == FILE_MAP)
        return open_map(base_name(path), flags);
    int fd = diverted & DIVERT_DUMP ? open_diverted(base_name(path), flags)
                                    : openat(AT_FDCWD, path, flags, mode);
    if (diverted & UNBUFFER_DUMP)
        fresh_dump_fd = fd;
    return fd;
}

static int open_file(enum next_function next, const char *path, int flags, va_list rest)
{
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    enum file_kind kind = classify_file(path, flags);
    if (kind != FILE_OTHER)
        return open_runtime_file(kind, path, flags, mode);
    if (!is_next_found(next)) // An allocator may be starting up.
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_LARGEFILE, mode);
    return ((__typeof__(open) *)find_next(next))(path, flags, mode);
}

EXPORT int open(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    int fd = open_file(NEXT_open, file, oflag, rest);
    va_end(rest);
    return fd;
}

EXPORT int open64(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    int fd = open_file(NEXT_open64, file, oflag, rest);
    va_end(rest);
    return fd;
}

static FILE *open_stream(enum next_function next, const char *path, const char *mode)
{
    int flags = O_RDWR | (mode[0] == 'w' ? O_CREAT | O_TRUNC : 0) |
                (mode[0] == 'a' ? O_CREAT | O_APPEND : 0);
    notice_php_settings(path);
    enum file_kind kind = classify_file(path, flags);
    if (kind == FILE_OTHER)
        return ((__typeof__(fopen) *)find_next(next))(path, mode);
    int fd = open_runtime_file(kind, path, flags, 0666);
    fresh_dump_fd = -1;
    return fd < 0 ? NULL : NEXT(fdopen)(fd, mode);
}

EXPORT FILE *fopen(const char *filename, const char *modes)
{
    return open_stream(NEXT_fopen, filename, modes);
}

EXPORT FILE *fopen64(const char *filename, const char *modes)
{
    return open_stream(NEXT_fopen64, filename, modes);
}

// The runtime has mapped its dump by now, unless it failed to and gave the descriptor up.
static bool take_fresh_dump(int fd)
{
    int expected = fd;
    struct stat status;
    return fd >= 0 && atomic_compare_exchange_strong(&fresh_dump_fd, &expected, -1) &&
           fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

EXPORT FILE *fdopen(int fd, const char *modes)
{
    FILE *stream = take_fresh_dump(fd) ? open_dump_stream(fd, diverted & DIVERT_DUMP) : NULL;
    return stream ? stream : NEXT(fdopen)(fd, modes);
}

// YJIT prints its map's usual path on the program's standard output, once.
EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
    static const char notice[] = "YJIT perf map: /tmp/perf-";
    if ((diverted & DISCARD_NOTICE) && fd == STDOUT_FILENO && n >= sizeof notice &&
        memcmp(buf, notice, sizeof notice - 1) == 0) {
        diverted &= ~DISCARD_NOTICE;
        return (ssize_t)n;
    }
    return is_next_found(NEXT_write) ? NEXT(write)(fd, buf, n) : syscall(SYS_write, fd, buf, n);
}
