// Acting on signals as the command did, so that our parent sees what it would have seen of that.
// The caller has all signals blocked.
#pragma once

#include <signal.h>
#include <stdbool.h>

bool signal_is_pending(int number);
// Waits that long for it. `ret` may be NULL.
bool signal_take(int number, long timeout_ns, siginfo_t *ret);

// Whether the process is stopped, and has not been told to continue.
bool process_is_stopped(pid_t pid);

// Returns when we are continued.
void stop_by_signal(int number);
// Leaves no core file. Returns only in the first process of a container, which it cannot end.
void die_by_signal(int number);
