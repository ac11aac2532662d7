// The kernel does not remove a dead tracer's breakpoints, and the next trap would kill the program.
// So the process that the user started, the guard, does not trace: it relays its signals to a
// worker, which outlives it if it is killed, and then cleans up.
#pragma once

#include "base/error.h"

#include <signal.h>

struct guard {
    pid_t pid;
    bool is_worker;
    int channel;
    int *fatal_signal; // shared by both: the worker tells here what ended the command
};

// Forks, so call it before any thread is started. It returns at once in the worker. In the guard it
// returns when the worker has ended, with its exit status.
bool guard_split(struct guard *guard, int *ret_exit_status, struct error *err);

enum guard_news { GUARD_SILENT, GUARD_SIGNAL, GUARD_GONE };

// In the worker, which gets some signal of its own whenever there is news. Does not wait.
enum guard_news guard_receive(struct guard *guard, siginfo_t *ret);
