#include "system_posix.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

_Static_assert(SYS_PATH_BYTES >= PATH_MAX, "realpath needs PATH_MAX bytes");

// Zeroed in a forked child, which thereby finds the lock free whoever held it.
struct process_page {
    pthread_mutex_t lock;
    bool was_cancellable;    // of the lock's holder
    _Atomic uint32_t serial; // tells this process from its ancestors, as a pid may not
    _Alignas(64) uint8_t memory[];
};

static struct process_page *_Atomic process_page;
static _Atomic size_t process_page_size;
static _Atomic uint32_t last_serial;

// The default model allocates on a thread's first access, which a signal handler must not.
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    _Atomic uint32_t serial, id;
    _Atomic bool is_inside_lock;
} this_thread;

const char *jitsight_sys_environment(const char *name)
{
    const char *value = trusted_variable(name);
    return value && *value ? value : NULL;
}

enum sys_clock jitsight_sys_choose_clock(void)
{
    const char *setting = jitsight_sys_environment("JITDUMP_USE_ARCH_TIMESTAMP");
    return HAS_TSC && setting && strcmp(setting, "0") != 0 ? SYS_CLOCK_TSC : SYSTEM_CLOCK;
}

uint64_t jitsight_sys_time(enum sys_clock clock)
{
#if HAS_TSC
    if (clock == SYS_CLOCK_TSC)
        return __builtin_ia32_rdtsc();
#else
    (void)clock;
#endif
    return system_clock_ns();
}

uint32_t jitsight_sys_process_id(void)
{
    return (uint32_t)getpid();
}

uint32_t jitsight_sys_thread_id(void)
{
    struct process_page *page = process_page;
    uint32_t serial = page->serial;
    if (!serial) {
        atomic_compare_exchange_strong(&page->serial, &serial, ++last_serial);
        serial = page->serial;
    }
    if (this_thread.serial != serial) {
        this_thread.id = system_thread_id();
        this_thread.serial = serial;
    }
    return this_thread.id;
}

void *jitsight_sys_allocate(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void jitsight_sys_release(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

// On macOS, a mutex of all zeros is not a free one.
static void free_lock(struct process_page *page)
{
    page->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void wipe_process_page(void)
{
    if (!process_page)
        return;
    memset(process_page, 0, process_page_size);
    free_lock(process_page);
}

void *jitsight_sys_process_memory(size_t size)
{
    if (process_page)
        return process_page->memory;
    process_page_size = size += sizeof(struct process_page);
    struct process_page *page = jitsight_sys_allocate(size), *absent = NULL;
    if (!page)
        return NULL;
    free_lock(page);
    // The advice also covers a raw clone; the handler, old kernels and emulators that ignore it.
    wipe_in_children(page, size);
    bool is_guarded = pthread_atfork(NULL, NULL, wipe_process_page) == 0;
    if (!is_guarded || !atomic_compare_exchange_strong(&process_page, &absent, page))
        jitsight_sys_release(page, size);
    return process_page ? process_page->memory : NULL;
}

bool jitsight_sys_lock(void)
{
    if (this_thread.is_inside_lock)
        return false;
    this_thread.is_inside_lock = true;
    // A thread that was cancelled in a write would keep the lock for ever.
    bool was_cancellable = set_cancellable(false);
    pthread_mutex_lock(&process_page->lock);
    process_page->was_cancellable = was_cancellable;
    return true;
}

void jitsight_sys_unlock(void)
{
    bool was_cancellable = process_page->was_cancellable;
    pthread_mutex_unlock(&process_page->lock);
    this_thread.is_inside_lock = false;
    set_cancellable(was_cancellable);
}

int jitsight_sys_resolve_folder(const char *path, char ret[SYS_PATH_BYTES])
{
    struct stat status;
    if (!realpath(path, ret) || stat(ret, &status) != 0)
        return errno;
    if (!S_ISDIR(status.st_mode))
        return ENOTDIR;
    return faccessat(AT_FDCWD, ret, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

int jitsight_sys_make_private_folder(const char *parent, char ret[SYS_PATH_BYTES])
{
    static const char pattern[] = "/jitsight-XXXXXX";
    if (strlen(parent) + sizeof pattern > SYS_PATH_BYTES)
        return ENAMETOOLONG;
    memcpy(stpcpy(ret, parent), pattern, sizeof pattern);
    return mkdtemp(ret) ? 0 : errno;
}

// snprintf is not safe in a signal handler.
static char *put_decimal(char *at, uint32_t number)
{
    if (number >= 10)
        at = put_decimal(at, number / 10);
    *at = (char)('0' + number % 10);
    return at + 1;
}

// The host's files get the lowest free number, so they reach this one last. Takes `fd`.
static int move_high(int fd)
{
    enum { USUAL_LIMIT = 1024, SPARE = 32 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int top = limit.rlim_cur < USUAL_LIMIT ? (int)limit.rlim_cur : USUAL_LIMIT;
    int high = top > 2 * SPARE ? fcntl(fd, F_DUPFD_CLOEXEC, top - SPARE) : -1;
    if (high < 0) // Never a standard stream's number: the host would print into it.
        high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return high;
}

// Returns the descriptor, or -1. Whoever can write to the parent folder could have put a link or
// a folder of their own in place of ours.
static int open_inside(const char *folder, const char *name, int flags)
{
    int folder_fd = open(folder, OPEN_FOLDER | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder_fd < 0)
        return -1;
    int fd = -1;
    struct stat status;
    if (fstat(folder_fd, &status) == 0 && status.st_uid == geteuid())
        fd = openat(folder_fd, name, O_RDWR | flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    else
        errno = EACCES;
    close(folder_fd);
    return fd < 0 ? -1 : move_high(fd);
}

// A daemon may close every descriptor, and the number may then be one of its own files.
static bool is_still_ours(const struct sys_file *file, struct stat *ret)
{
    return file->is_open && fstat((int)file->handle, ret) == 0 && ret->st_dev == file->device &&
           ret->st_ino == file->inode;
}

static bool open_again(struct sys_file *file, struct stat *ret)
{
    file->handle = open_inside(file->folder, file->name, 0);
    if (is_still_ours(file, ret))
        return true;
    if (file->handle >= 0)
        close((int)file->handle);
    file->handle = -1;
    return false;
}

static int check_growth(struct sys_file *file, uint64_t new_size)
{
    struct stat status;
    if (!is_still_ours(file, &status) && !(file->is_open && open_again(file, &status)))
        return EBADF;
    if (!status.st_nlink) // The profiler has ended, and has deleted it.
        return ENOENT;
    struct rlimit limit; // Passing it would raise SIGXFSZ.
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && new_size > limit.rlim_cur ? EFBIG : 0;
}

// Profilers learn the path from the event of an executable mapping. A noexec mount allows only a
// readable one, which `perf record -d` still reports.
static void announce(struct sys_file *file)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, (int)file->handle, 0);
    if (page == MAP_FAILED)
        page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, (int)file->handle, 0);
    if (page == MAP_FAILED)
        return;
    keep_from_children(page, 1);
    file->announcement = page;
}

int jitsight_sys_file_create(struct sys_file *file, const char *folder, const char *prefix,
                             const char *suffix, const void *header, size_t header_size)
{
    char name[sizeof file->name];
    char *end = put_decimal(stpcpy(stpcpy(name, prefix), "-"), jitsight_sys_process_id());
    stpcpy(stpcpy(end, "."), suffix);
    int fd = open_inside(folder, name, O_CREAT | O_EXCL);
    if (fd < 0)
        return errno;
    struct stat status;
    if (fstat(fd, &status) != 0) {
        close(fd);
        return EIO;
    }
    *file = (struct sys_file){.is_open = true,
                              .handle = fd,
                              .device = status.st_dev,
                              .inode = status.st_ino,
                              .folder = folder};
    memcpy(file->name, name, sizeof name);
    int error = jitsight_sys_file_append(file, header, header_size);
    if (error)
        jitsight_sys_file_close(file);
    else
        announce(file);
    return error;
}

int jitsight_sys_file_append(struct sys_file *file, const void *data, size_t size)
{
    int error = check_growth(file, file->size + size);
    for (const uint8_t *rest = data; size && !error;) {
        ssize_t written = pwrite((int)file->handle, rest, size, (off_t)file->size);
        if (written > 0) {
            rest += written;
            size -= (size_t)written;
            file->size += (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            error = written ? errno : EIO;
        }
    }
    return error;
}

int jitsight_sys_file_map(struct sys_file *file, uint64_t offset, size_t size, void **ret)
{
    int error = check_growth(file, offset + size), fd = (int)file->handle;
    if (error)
        return error;
    // A store into a hole raises SIGBUS once the disk is full.
    do
        error = take_space(file, offset, size);
    while (error == EINTR);
    if (error)
        return error;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return errno;
    keep_from_children(memory, size);
    *ret = memory;
    return 0;
}

void jitsight_sys_file_close(struct sys_file *file)
{
    jitsight_sys_release(file->announcement, 1);
    jitsight_sys_file_forget(file);
}

void jitsight_sys_file_forget(struct sys_file *file)
{
    struct stat status;
    if (is_still_ours(file, &status))
        close((int)file->handle);
    *file = (struct sys_file){0};
}
