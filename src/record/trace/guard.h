// The kernel does not remove a dead tracer's breakpoints, and the next trap would kill the program.
// So the process that the user started does not trace: it relays its signals to a worker, which
// outlives it if it is killed, and then cleans up.
#pragma once

#include "base/error.h"

#include <signal.h>

// Forks, so call it before any thread is started. It returns at once in the worker. In the first
// process it returns when the worker has ended, with its exit status.
bool guard_split(bool *ret_is_worker, int *ret_exit_status, struct error *err);

// In the worker, once the command has been forked: holds back the signals on which it must act,
// and lists them.
void guard_watch(sigset_t *ret_awaited);
// Turns a relayed signal into the original, and leaves any other as it is. False if it says that
// the first process is gone.
bool guard_unwrap(siginfo_t *info);
