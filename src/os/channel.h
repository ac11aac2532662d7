// Messages of a fixed size between us and a process that we fork.
#pragma once

#include "base/memory.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

// Like fork, and gives each side its end of a channel to the other: -1 on failure.
static inline pid_t fork_with_channel(int *ret_channel)
{
    int ends[2];
    *ret_channel = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    *ret_channel = ends[pid == 0];
    close_descriptor(&ends[pid != 0]);
    if (pid < 0)
        close_descriptor(ret_channel);
    return pid;
}

static inline bool channel_send(int channel, const void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(send(channel, message, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

// False once the other side has closed its end.
static inline bool channel_receive(int channel, void *ret, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(channel, ret, size, 0)) == (ssize_t)size;
}
