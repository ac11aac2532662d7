#include "os/descriptors.h"

#include "base/text.h"
#include "base/vec.h"
#include "os/folders.h"

#include <unistd.h>

void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC); // takes the lowest free number
}

static void note_descriptor(int folder_fd, const char *entry, void *context)
{
    uint64_t fd;
    if (parse_decimal(entry, &fd) && fd > STDERR_FILENO && (int)fd != folder_fd)
        vec_push((u32_vec *)context, (uint32_t)fd);
}

// The standard streams are listed even without /proc.
static u32_vec list_descriptors(void)
{
    u32_vec all = {0};
    for (uint32_t fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        vec_push(&all, fd);
    for_each_entry(AT_FDCWD, "/proc/self/fd", note_descriptor, &all);
    return all;
}

// A record lock that was taken before our exec does not pass to the command, and would end here.
static bool holds_record_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid == getpid();
}

void close_inherited_descriptors(enum kept_streams kept)
{
    AUTO_VEC u32_vec all = list_descriptors();
    vec_each (number, &all) {
        int fd = (int)*number;
        bool is_kept = fd <= STDERR_FILENO && kept >> fd & 1;
        // All of our own are closed on exec.
        if (!is_kept && fcntl(fd, F_GETFD) == 0 && !holds_record_lock(fd))
            close(fd);
    }
    reserve_closed_streams();
}

void close_all_but(int kept_fd)
{
    AUTO_VEC u32_vec all = list_descriptors();
    vec_each (fd, &all)
        if ((int)*fd != kept_fd)
            close((int)*fd);
}
