// Preloaded, so that a program in any language can do what daemons do: making the folder
// "daemonize" gives up each descriptor of a writable file in the way that REUSE names, and opens
// files of the program's own. A runtime's own shared memory is spared.
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024 };

static bool is_writable_file(int fd)
{
    char link[64], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
           readlink(link, path, sizeof path - 1) > 0 && !strstr(path, "doublemapper") &&
           !strstr(path, "hsperfdata") && !strstr(path, "vmem") && !strstr(path, "/mem");
}

static void reuse_descriptors(const char *way)
{
    static bool is_given_up[DESCRIPTORS];
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        is_given_up[fd] = is_writable_file(fd);
    int mine = open("mine", O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        if (!is_given_up[fd])
            continue;
        if (strcmp(way, "dup2") == 0) {
            dup2(mine, fd);
        } else {
            syscall(SYS_close, fd);
            fcntl(mine, F_DUPFD, fd);
        }
    }
}

int mkdir(const char *path, mode_t mode)
{
    const char *way = getenv("REUSE");
    if (way && strstr(path, "daemonize"))
        reuse_descriptors(way);
    return mkdirat(AT_FDCWD, path, mode);
}
