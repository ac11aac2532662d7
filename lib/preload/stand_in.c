// A runtime never gets a real descriptor for a file that we cause: it would go on writing to that
// number after the program has closed or reused it. It gets a stand-in, a number that no descriptor
// can have. The calls here act on that, and any other fails without touching a file.
#include "preload/dump_records.h"
#include "preload/preload.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// The kernel allows fewer than 2^30 descriptors.
enum { FIRST_STAND_IN = 0x7fff0000, MOST_STAND_INS = 16 };

// Each runtime writes to a file from one thread at a time.
static struct stand_in {
    atomic_bool is_taken;
    bool is_dump;
    pid_t writer;
    struct private_file file;
    struct dump_records records;
} stand_ins[MOST_STAND_INS];

static struct stand_in *find_stand_in(int fd)
{
    unsigned index = (unsigned)fd - FIRST_STAND_IN;
    return index < MOST_STAND_INS && stand_ins[index].is_taken ? &stand_ins[index] : NULL;
}

int stand_in_create(struct private_file file, bool is_dump)
{
    for (int i = 0; i < MOST_STAND_INS; i++) {
        struct stand_in *stand_in = &stand_ins[i];
        if (atomic_exchange(&stand_in->is_taken, true))
            continue;
        stand_in->is_dump = is_dump;
        stand_in->writer = getpid();
        stand_in->file = file;
        stand_in->records = (struct dump_records){0};
        return FIRST_STAND_IN + i;
    }
    private_file_close(&file);
    errno = EMFILE;
    return -1;
}

// A forked child would write into its parent's dump.
static void start_own_dump(struct stand_in *dump)
{
    char name[sizeof "jit-2147483647.dump"];
    uint32_t pid = dump->writer = getpid();
    snprintf(name, sizeof name, "jit-%u.dump", pid);
    private_file_close(&dump->file);
    open_diverted(&dump->file, name, O_CREAT | O_TRUNC);
    memcpy(dump->records.header + DUMP_HEADER_PID_OFFSET, &pid, sizeof pid);
    private_file_append(&dump->file, dump->records.header, sizeof dump->records.header);
}

static void write_dump(struct stand_in *dump, const void *bytes, size_t size)
{
    struct dump_records *records = &dump->records;
    if (!dump_records_add(records, bytes, size))
        private_file_close(&dump->file);
    for (size_t ready; (ready = dump_records_ready(records)); dump_records_drop(records, ready)) {
        if (dump->file.is_scratch && dump->writer != getpid())
            start_own_dump(dump);
        private_file_append(&dump->file, records->pending, ready);
    }
}

// Always succeeds: some runtimes die of a failed write.
static ssize_t write_stand_in(void *cookie, const char *bytes, size_t size)
{
    struct stand_in *stand_in = cookie;
    int saved_errno = errno;
    if (stand_in->is_dump && stand_in->file.path)
        write_dump(stand_in, bytes, size);
    else
        private_file_append(&stand_in->file, bytes, size);
    errno = saved_errno;
    return (ssize_t)size;
}

static int close_stand_in(void *cookie)
{
    struct stand_in *stand_in = cookie;
    private_file_close(&stand_in->file);
    free(stand_in->records.pending);
    stand_in->is_taken = false;
    return 0;
}

// libc's streams go past our `write`, so a stand-in needs one of its own kind.
static FILE *open_stream(void *cookie, cookie_io_functions_t functions, int fd)
{
    FILE *stream = fopencookie(cookie, "w", functions);
    if (!stream)
        return NULL;
    // The runtime's own setvbuf brings no buffer, so glibc keeps the single byte that this leaves.
    setvbuf(stream, NULL, _IONBF, 0);
#ifdef __GLIBC__
    stream->_fileno = fd;
#else
    (void)fd;
#endif
    return stream;
}

EXPORT FILE *fdopen(int fd, const char *modes)
{
    struct stand_in *stand_in = find_stand_in(fd);
    cookie_io_functions_t functions = {.write = write_stand_in, .close = close_stand_in};
    return stand_in ? open_stream(stand_in, functions, fd) : NEXT(fdopen)(fd, modes);
}

static ssize_t discard(void *file, const char *bytes, size_t size)
{
    (void)bytes;
    private_file_close(file);
    return (ssize_t)size;
}

static int close_discarding_stream(void *file)
{
    private_file_close(file);
    free(file);
    return 0;
}

// A runtime may log to standard output instead, unless `fstat` shows it a regular file.
FILE *open_discarding_stream(void)
{
    struct private_file *file = malloc(sizeof *file);
    if (!file)
        return NULL;
    private_file_open_empty(file);
    cookie_io_functions_t functions = {.write = discard, .close = close_discarding_stream};
    return open_stream(file, functions, file->fd);
}

#define CALL_NEXT(name, ...)                                                                       \
    (is_next_found(NEXT_##name) ? NEXT(name)(__VA_ARGS__) : syscall(SYS_##name, __VA_ARGS__))

EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
    struct stand_in *stand_in = find_stand_in(fd);
    if (stand_in)
        return write_stand_in(stand_in, buf, n);
    return CALL_NEXT(write, fd, buf, n);
}

EXPORT ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    struct stand_in *stand_in = find_stand_in(fd);
    if (!stand_in)
        return CALL_NEXT(writev, fd, iovec, count);
    ssize_t size = 0;
    for (int i = 0; i < count; i++)
        if (iovec[i].iov_len)
            size += write_stand_in(stand_in, iovec[i].iov_base, iovec[i].iov_len);
    return size;
}

EXPORT int fsync(int fd)
{
    return find_stand_in(fd) ? 0 : (int)CALL_NEXT(fsync, fd);
}

EXPORT int close(int fd)
{
    struct stand_in *stand_in = find_stand_in(fd);
    return stand_in ? close_stand_in(stand_in) : (int)CALL_NEXT(close, fd);
}

// An allocator may be starting up, when nothing can be looked up yet.
static void *map_directly(void *start, size_t size, int protection, int flags, int fd,
                          off64_t offset)
{
#ifdef SYS_mmap2
    return (void *)syscall(SYS_mmap2, start, size, protection, flags, fd, (long)(offset / 4096));
#else
    return (void *)syscall(SYS_mmap, start, size, protection, flags, fd, offset);
#endif
}

// A runtime maps its dump only to announce it, which is done already.
static void *map_stand_in(size_t size)
{
    return map_directly(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    if (find_stand_in(fd))
        return map_stand_in(len);
    __typeof__(mmap64) *next = is_next_found(NEXT_mmap64) ? NEXT(mmap64) : map_directly;
    return timer_note_mapping(next(addr, len, prot, flags, fd, offset), len, prot, flags, fd,
                              offset);
}

EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (find_stand_in(fd))
        return map_stand_in(len);
    void *start = is_next_found(NEXT_mmap) ? NEXT(mmap)(addr, len, prot, flags, fd, offset)
                                           : map_directly(addr, len, prot, flags, fd, offset);
    return timer_note_mapping(start, len, prot, flags, fd, offset);
}
