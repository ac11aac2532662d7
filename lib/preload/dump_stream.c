// V8 and CPython buffer their dumps, and lose the end when a signal kills them. This stream writes
// whenever a load record is whole: one system call for each piece of code, and nothing held back.
#include "preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_HEADER_SIZE = 40,
    FILE_HEADER_PID_OFFSET = 20,
    RECORD_HEADER_SIZE = 16,
    RECORD_DEBUG = 2, // these two precede their load
    RECORD_UNWINDING = 4,
};

struct dump_stream {
    int fd;
    pid_t writer;
    bool is_diverted, has_header, has_failed;
    char header[FILE_HEADER_SIZE];
    char *pending;
    size_t size, capacity;
    size_t next_record; // the offset in `pending` of the first record that is not whole
};

// A full disk ends the dump, and must not disturb the program.
static void write_out(struct dump_stream *dump, const char *bytes, size_t size)
{
    while (size && !dump->has_failed) {
        ssize_t written = write(dump->fd, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= written;
        } else if (errno != EINTR) {
            dump->has_failed = true;
        }
    }
}

// A forked child would write into its parent's dump. The old descriptor may be another file by now.
static void start_own_dump(struct dump_stream *dump)
{
    char name[sizeof "jit-2147483647.dump"];
    uint32_t pid = dump->writer = getpid();
    snprintf(name, sizeof name, "jit-%u.dump", pid);
    dump->fd = open_diverted(name, O_RDWR | O_CREAT | O_TRUNC);
    memcpy(dump->header + FILE_HEADER_PID_OFFSET, &pid, sizeof pid);
    write_out(dump, dump->header, sizeof dump->header);
    announce_file(dump->fd);
}

static void flush_pending(struct dump_stream *dump, size_t size)
{
    if (dump->is_diverted && dump->has_header && dump->writer != getpid())
        start_own_dump(dump);
    write_out(dump, dump->pending, size);
    memmove(dump->pending, dump->pending + size, dump->size - size);
    dump->size -= size;
    dump->next_record = 0;
}

static void flush_whole_records(struct dump_stream *dump)
{
    if (!dump->has_header) {
        if (dump->size < FILE_HEADER_SIZE)
            return;
        memcpy(dump->header, dump->pending, FILE_HEADER_SIZE);
        flush_pending(dump, FILE_HEADER_SIZE);
        dump->has_header = true;
    }
    while (dump->size - dump->next_record >= RECORD_HEADER_SIZE) {
        struct {
            uint32_t id, size;
        } record;
        memcpy(&record, dump->pending + dump->next_record, sizeof record);
        if (record.size < RECORD_HEADER_SIZE) { // Not what we think: pass it on as it is.
            flush_pending(dump, dump->size);
            return;
        }
        if (record.size > dump->size - dump->next_record)
            return;
        dump->next_record += record.size;
        if (record.id != RECORD_DEBUG && record.id != RECORD_UNWINDING)
            flush_pending(dump, dump->next_record);
    }
}

static bool make_room(struct dump_stream *dump, size_t extra)
{
    if (dump->pending && dump->size + extra <= dump->capacity)
        return true;
    size_t capacity = 2 * (dump->size + extra) + BUFSIZ;
    char *grown = realloc(dump->pending, capacity);
    if (grown) {
        dump->pending = grown;
        dump->capacity = capacity;
    }
    return grown != NULL;
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size)
{
    struct dump_stream *dump = cookie;
    int saved_errno = errno;
    if (dump->has_failed || !make_room(dump, size)) {
        dump->has_failed = true;
    } else {
        memcpy(dump->pending + dump->size, bytes, size);
        dump->size += size;
        flush_whole_records(dump);
    }
    errno = saved_errno;
    return (ssize_t)size;
}

static int close_stream(void *cookie)
{
    struct dump_stream *dump = cookie;
    if (dump->writer == getpid()) {
        write_out(dump, dump->pending, dump->size);
        close(dump->fd);
    }
    free(dump->pending);
    free(dump);
    return 0;
}

FILE *open_dump_stream(int fd, bool is_diverted)
{
    struct dump_stream *dump = malloc(sizeof *dump);
    if (!dump)
        return NULL;
    *dump = (struct dump_stream){.fd = fd, .writer = getpid(), .is_diverted = is_diverted};
    FILE *stream = fopencookie(
        dump, "w", (cookie_io_functions_t){.write = write_stream, .close = close_stream});
    // The runtime's own setvbuf brings no buffer, so glibc keeps the single byte that this leaves.
    if (stream)
        setvbuf(stream, NULL, _IONBF, 0);
    else
        free(dump);
    return stream;
}
