// The socket through which processes hand over their mailboxes.
#pragma once

#include "os/scratch_folder.h"
#include "sampler/timer/process.h"
#include "timer/protocol.h"

// The first three are set by the caller; the rest starts as zeros.
struct timer_listener {
    struct warnings *warnings;
    void (*on_join)(void *context, struct timer_process process); // takes over the process
    void *context;

    uint64_t token;
    char *path;
    struct scratch_folder folder;
    int sockets[SOCKET_NAME_COUNT];
    VEC(int) silent; // connections whose greeting has yet to come
};

// Close it even after a failure.
bool timer_listener_open(struct timer_listener *listener, struct error *err);
// The same, at a path in a folder that the caller removes.
bool timer_listener_open_at(struct timer_listener *listener, const char *path, struct error *err);
// Calls `on_join` for each process that has joined, in order.
void timer_listener_poll(struct timer_listener *listener);
void timer_listener_close(struct timer_listener *listener); // May be called again.
