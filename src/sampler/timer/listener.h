// The socket through which processes hand over their mailboxes.
#pragma once

#include "os/scratch_folder.h"
#include "sampler/timer/process.h"
#include "timer/protocol.h"

struct timer_listener {
    uint64_t token;
    char *path;
    struct scratch_folder folder;
    int sockets[SOCKET_NAME_COUNT];
    VEC(int) silent; // connections whose greeting has yet to come
};

// Close it even after a failure.
bool timer_listener_open(struct timer_listener *listener, struct error *err);
// Calls `welcome` for each process that has joined, in order. It takes over the process.
void timer_listener_poll(struct timer_listener *listener, struct warnings *warnings,
                         void (*welcome)(void *context, struct timer_process process),
                         void *context);
void timer_listener_close(struct timer_listener *listener); // May be called again.
