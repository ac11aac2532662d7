#include "os/peer_socket.h"

#include "base/text.h"
#include "os/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { ANSWER_SECONDS = 30 };

int connect_to_process(int folder_fd, const char *name, uint32_t pid)
{
    AUTO_CLOSE int place = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
    int fd = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {ANSWER_SECONDS};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != (pid_t)pid)
        close_descriptor(&fd);
    return fd;
}

bool has_thread_named(uint32_t pid, const char *name)
{
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    bool is_found = false;
    struct proc_stat stat;
    for (size_t i = 0; !is_found && i < tids.count; i++)
        is_found = proc_read_stat(pid, tids.items[i], &stat) && text_equal(stat.name, name);
    return is_found;
}
