// CPU-time timers, and what their signal does. Part of both the preloaded library and the one
// behind jitsight/sampler.h. All but `capture_start_timer` is safe in a signal handler.
#pragma once

#include "timer/mailbox.h"

#include <signal.h>
#include <time.h>

// It is ignored by default, so one that strays past an exec or a reset of all handlers kills
// nobody. Few programs use it, and SIGPROF stays theirs.
#define TIMER_SIGNAL SIGURG

struct capture {
    struct mailbox mailbox;
    uint64_t period_ns;
    size_t stack_bytes;
};

clockid_t cpu_clock_of(pid_t tid); // one of this process's threads
// Starts a timer on the CPU time of one of this process's threads.
bool capture_start_timer(const struct capture *capture, pid_t tid, timer_t *ret);
bool capture_owns_signal(const struct capture *capture, const siginfo_t *info);
// Copies the interrupted registers and stack into the mailbox. False if that was full.
bool capture_sample(const struct capture *capture, const siginfo_t *info, const void *context);
// Copies as much as is readable, and returns how much that was. `tid` is of this process.
size_t capture_memory(void *to, uintptr_t from, size_t size, uint32_t tid);
void capture_stop_timer_of(const siginfo_t *info);

static inline bool is_real_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

// The action that installs `handler` in front of the program's own.
struct sigaction capture_action(void (*handler)(int, siginfo_t *, void *),
                                const struct sigaction *programs);
// Gives the program a signal that is not ours, as the kernel would have.
void capture_forward(const struct sigaction *programs, siginfo_t *info, void *context);
// The system call itself, past any wrapper.
void set_signal_mask(int how, const sigset_t *set, sigset_t *ret_old);

// registers.c: fills in `ip` and `registers`, and returns the stack pointer.
uintptr_t capture_registers(const ucontext_t *context, struct timer_state *ret);
