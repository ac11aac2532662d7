#include "system.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__i386__)
#define HAS_TSC 1
#else
#define HAS_TSC 0
#endif

_Static_assert(SYS_PATH_BYTES >= PATH_MAX, "realpath needs PATH_MAX bytes");

// Zeroed in a forked child, which thereby finds the lock free whoever held it.
struct process_page {
    pthread_mutex_t lock;
    int cancel_state;        // of the lock's holder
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
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

enum sys_clock jitsight_sys_choose_clock(void)
{
    const char *wish = jitsight_sys_environment("JITDUMP_USE_ARCH_TIMESTAMP");
    return HAS_TSC && wish && strcmp(wish, "0") != 0 ? SYS_CLOCK_TSC : SYS_CLOCK_MONOTONIC_NS;
}

uint64_t jitsight_sys_time(enum sys_clock clock)
{
#if HAS_TSC
    if (clock == SYS_CLOCK_TSC)
        return __builtin_ia32_rdtsc();
#else
    (void)clock;
#endif
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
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
        this_thread.id = (uint32_t)syscall(SYS_gettid);
        this_thread.serial = serial;
    }
    return this_thread.id;
}

uint32_t jitsight_sys_elf_machine(void)
{
#if defined(__x86_64__)
    return EM_X86_64;
#elif defined(__i386__)
    return EM_386;
#elif defined(__aarch64__)
    return EM_AARCH64;
#elif defined(__arm__)
    return EM_ARM;
#elif defined(__riscv)
    return EM_RISCV;
#else
    return EM_NONE;
#endif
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

static void wipe_process_page(void)
{
    if (process_page)
        memset(process_page, 0, process_page_size);
}

void *jitsight_sys_process_memory(size_t size)
{
    if (process_page)
        return process_page->memory;
    process_page_size = size += sizeof(struct process_page);
    struct process_page *page = jitsight_sys_allocate(size), *absent = NULL;
    if (!page)
        return NULL;
    // The advice also covers a raw clone; the handler, old kernels and emulators that ignore it.
    madvise(page, size, MADV_WIPEONFORK);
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
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&process_page->lock);
    process_page->cancel_state = cancel_state;
    return true;
}

void jitsight_sys_unlock(void)
{
    int cancel_state = process_page->cancel_state;
    pthread_mutex_unlock(&process_page->lock);
    this_thread.is_inside_lock = false;
    pthread_setcancelstate(cancel_state, NULL);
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

// Returns the descriptor, or -1. Whoever can write to the parent folder could have put a link or
// a folder of their own in place of ours.
static int create_inside(const char *folder, const char *name)
{
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder_fd < 0)
        return -1;
    int fd = -1;
    struct stat status;
    if (fstat(folder_fd, &status) == 0 && status.st_uid == geteuid())
        fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    else
        errno = EACCES;
    close(folder_fd);
    if (fd >= 0 && fd <= STDERR_FILENO) { // The host would print into it.
        int low_fd = fd;
        fd = fcntl(low_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low_fd);
    }
    return fd;
}

// A daemon may close every descriptor, and the number may then be one of its own files.
static bool is_still_ours(const struct sys_file *file)
{
    struct stat status;
    return file->is_open && fstat((int)file->handle, &status) == 0 &&
           status.st_dev == file->device && status.st_ino == file->inode;
}

static int check_growth(const struct sys_file *file, uint64_t new_size)
{
    if (!is_still_ours(file))
        return EBADF;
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
    madvise(page, 1, MADV_DONTFORK);
    file->announcement = page;
}

int jitsight_sys_file_create(struct sys_file *file, const char *folder, const char *prefix,
                             const char *suffix, const void *header, size_t header_size)
{
    char name[NAME_MAX + 1];
    char *end = put_decimal(stpcpy(stpcpy(name, prefix), "-"), jitsight_sys_process_id());
    stpcpy(stpcpy(end, "."), suffix);
    int fd = create_inside(folder, name);
    if (fd < 0)
        return errno;
    struct stat status;
    if (fstat(fd, &status) != 0) {
        close(fd);
        return EIO;
    }
    *file = (struct sys_file){
        .is_open = true, .handle = fd, .device = status.st_dev, .inode = status.st_ino};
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
    int fd = (int)file->handle, error = check_growth(file, offset + size);
    if (error)
        return error;
    // A store into a hole raises SIGBUS once the disk is full.
    do
        error = posix_fallocate(fd, (off_t)offset, (off_t)size);
    while (error == EINTR);
    if (error)
        return error;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return errno;
    madvise(memory, size, MADV_DONTFORK);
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
    if (is_still_ours(file))
        close((int)file->handle);
    *file = (struct sys_file){0};
}
