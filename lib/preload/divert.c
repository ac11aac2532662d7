// Sends the files that our switches cause to a private folder. Runtimes fix those paths themselves.
#include "preload/preload.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic enum diverted_files diverted;
static const char *diverted_runtime;
static const char *_Atomic folder; // made for the first file
// Another JIT in the process may write a dump of its own, so only the first one's path is ours.
static char dump_folder[PATH_MAX];
static atomic_bool is_dump_folder_known;

bool divert_files(const char *runtime, enum diverted_files files)
{
    if (diverted) { // The two would write to one path.
        leave_note(NOTE_SECOND_RUNTIME, "");
        return false;
    }
    // Also when the recording is over: an option is given by now, and its dump must not spill.
    diverted_runtime = runtime;
    diverted = files;
    if (is_recording_over())
        return false;
    reserve_high_descriptors();
    return true;
}

static bool open_in_folder(struct private_file *file, const char *name, int flags)
{
    char path[PATH_MAX];
    return folder && snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           private_file_open(file, path, flags, 0600);
}

void open_diverted(struct private_file *file, const char *name, int flags)
{
    *file = (struct private_file){.fd = -1};
    if (!open_in_folder(file, name, flags)) { // The process may have changed its user.
        folder = make_folder(diverted_runtime);
        if (folder && !open_in_folder(file, name, flags))
            note_file_error(errno);
    }
    file->is_scratch = true;
}

static bool is_named_for_us(const char *name, const char *prefix, const char *suffix)
{
    char *end;
    return starts_with(name, prefix) && strtol(name + strlen(prefix), &end, 10) == getpid() &&
           strcmp(end, suffix) == 0;
}

static bool is_first_dump_folder(const char *path, size_t length)
{
    if (length >= sizeof dump_folder)
        return false;
    if (!atomic_exchange(&is_dump_folder_known, true))
        memcpy(dump_folder, path, length);
    return strlen(dump_folder) == length && memcmp(dump_folder, path, length) == 0;
}

enum file_kind { FILE_OTHER, FILE_DUMP, FILE_DUMP_IN_OWN_FOLDER, FILE_MAP };

static enum file_kind classify_file(const char *path, int flags)
{
    if (!process.is_recorded || !(flags & O_CREAT) || !path)
        return FILE_OTHER;
    const char *name = base_name(path);
    bool is_dump = is_named_for_us(name, "jit-", ".dump");
    if (is_dump && is_in_own_folder(path))
        return FILE_DUMP_IN_OWN_FOLDER;
    if (is_dump && (diverted & (DIVERT_DUMP | UNBUFFER_DUMP)) &&
        is_first_dump_folder(path, (size_t)(name - path)))
        return FILE_DUMP;
    if ((diverted & (DIVERT_MAP | DISCARD_MAP)) &&
        (is_named_for_us(path, "/tmp/perf-", ".map") ||
         is_named_for_us(path, "/tmp/perfinfo-", ".map")))
        return FILE_MAP;
    return FILE_OTHER;
}

// Some runtimes die when they cannot open their map, so only the user's own dump can fail.
static int open_runtime_file(enum file_kind kind, const char *path, int flags, mode_t mode)
{
    struct private_file file = {.fd = -1};
    if (kind == FILE_DUMP_IN_OWN_FOLDER) {
        private_file_open(&file, path, flags, mode);
        file.is_scratch = true;
    } else if (diverted & (kind == FILE_DUMP ? DIVERT_DUMP : DIVERT_MAP)) {
        open_diverted(&file, base_name(path), flags);
    } else if (kind == FILE_DUMP && !private_file_open(&file, path, flags, mode)) {
        return -1;
    }
    return stand_in_create(file, kind != FILE_MAP);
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
    for (struct runtime_switch *const *row = switches; path && *row; row++)
        if ((*row)->discards_file && (*row)->discards_file(path, flags))
            return open_discarding_stream();
    enum file_kind kind = classify_file(path, flags);
    if (kind == FILE_OTHER)
        return ((__typeof__(fopen) *)find_next(next))(path, mode);
    int fd = open_runtime_file(kind, path, flags, 0666);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

EXPORT FILE *fopen(const char *filename, const char *modes)
{
    return open_stream(NEXT_fopen, filename, modes);
}

EXPORT FILE *fopen64(const char *filename, const char *modes)
{
    return open_stream(NEXT_fopen64, filename, modes);
}
