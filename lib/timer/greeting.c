#include "timer/greeting.h"

#include "timer/protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

bool read_invitation(const char *text, struct invitation *ret)
{
    uint64_t *const numbers[] = {&ret->token, &ret->request, &ret->stack_bytes,
                                 &ret->mailbox_bytes};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        char *end;
        *numbers[i] = strtoull(text, &end, 10);
        if (*end != ':')
            return false;
        text = end + 1;
    }
    snprintf(ret->socket, sizeof ret->socket, "%s", text);
    return ret->request && mailbox_size_is_valid(ret->mailbox_bytes);
}

// It never waits: the kernel queues the connection, and the greeting too.
static int connect_to_recorder(struct invitation *recorder)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    for (int name = 0; name < SOCKET_NAME_COUNT; name++) {
        struct sockaddr_un address = timer_socket_address(recorder->socket, name);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
            struct ucred peer = {0};
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
            recorder->pid = peer.pid;
            return fd;
        }
    }
    close(fd);
    return -1;
}

// Growing a file past the limit would raise SIGXFSZ.
static size_t allowed_mailbox_bytes(const struct invitation *recorder)
{
    struct rlimit limit;
    bool is_limited =
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < recorder->mailbox_bytes;
    return is_limited ? (size_t)limit.rlim_cur : (size_t)recorder->mailbox_bytes;
}

// Sealed, so that the recorder cannot be made to touch memory that is gone.
static struct mailbox map_mailbox(int fd, size_t bytes)
{
    if (!mailbox_size_is_valid(bytes) || ftruncate(fd, (off_t)bytes) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return (struct mailbox){0};
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return (struct mailbox){0};
    madvise(memory, bytes, MADV_DONTDUMP);
    return (struct mailbox){memory, bytes};
}

// Without a mailbox it still goes out, so that the recorder can say who is missing.
static bool send_greeting(int connection, struct timer_greeting greeting, int memory_fd)
{
    union descriptor_message control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                                   .cmsg_level = SOL_SOCKET,
                                                   .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory_fd, sizeof memory_fd);
    struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof greeting},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = greeting.address ? sizeof control : 0};
    return sendmsg(connection, &message, MSG_NOSIGNAL) == sizeof greeting;
}

struct mailbox hand_over_mailbox(struct invitation *recorder, uint64_t identity)
{
    struct mailbox box = {0};
    int connection = connect_to_recorder(recorder);
    if (connection < 0)
        return box;
    int fd = memfd_create("jitsight-timer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0)
        box = map_mailbox(fd, allowed_mailbox_bytes(recorder));
    struct timer_greeting greeting = {recorder->token, identity, (uintptr_t)box.header,
                                      (uint64_t)getpid()};
    if (!send_greeting(connection, greeting, fd) && box.header) {
        munmap(box.header, box.bytes);
        box = (struct mailbox){0};
    }
    if (fd >= 0)
        close(fd);
    close(connection);
    return box;
}
