// Holds a command and all its descendants with ptrace, and reports their stops. It keeps job
// control working, and passes signals on as `launch_wait` would. All calls come from the thread
// that prepared the launch.
#pragma once

#include "launch/launch.h"
#include "trace/guard.h"

struct system_call {
    uint64_t number, arguments[6];
};

struct tracee {
    pid_t tid, pid;
    bool is_in_system_call;         // as far as its stops have told
    struct system_call system_call; // the last that it entered
    bool is_stepping;
    bool is_leaving;      // it is let go at its next stop
    bool was_interrupted; // by us, since its last stop

    // Whoever sets hardware breakpoints keeps these.
    bool has_breakpoints;
    uint64_t breakpoint_version;
    uint64_t passing; // the breakpoint that it is stepping over, or 0
};

enum stop_kind {
    STOP_PLAIN,  // for no reason of its own
    STOP_SIGNAL, // before the signal is delivered
    STOP_STEP,   // after one instruction, or before the first of a signal handler
    STOP_SYSTEM_CALL_ENTRY,
    STOP_SYSTEM_CALL_EXIT,
    STOP_EXEC,
    // From here on, there is no thread to resume.
    STOP_BIRTH, // of a thread or process, before its first stop
    STOP_DEATH,
    STOP_REQUEST_TO_END, // we were sent SIGINT or the like, which the command has been given too
    STOP_ABANDONED,      // see trace/guard.h
};

struct stop {
    enum stop_kind kind;
    pid_t tid, pid;
    struct tracee *tracee; // valid until it is resumed or let go
    union {
        siginfo_t signal;
        struct system_call entry;
        struct {
            int64_t value;
            bool is_error;
        } result;
        pid_t parent;     // birth: the process that it came from
        int fatal_signal; // death: or 0
    };
};

enum pace { PACE_FREE, PACE_SYSTEM_CALLS, PACE_STEP };

struct tracer {
    struct launch *launch;
    VEC(struct tracee) tracees;
    VEC(struct stop) queued; // the last comes first
    struct guard *guard;     // or NULL
    bool is_releasing;
    uint64_t give_up_ns, suspend_ns; // each 0 until it is due
    unsigned stop_count;
};

// Call it just before `launch_release`. False if ptrace is denied, with the cause and the remedy.
// With a `guard`, signals come through that.
bool tracer_start(struct tracer *tracer, struct launch *launch, struct guard *guard,
                  struct error *err);
void tracer_free(struct tracer *tracer); // Also after a failure. Accepts all zeros.

// Waits for the next stop. Once the command has ended, or after STOP_ABANDONED, every thread is
// leaving; false when all have left.
bool tracer_next(struct tracer *tracer, struct stop *ret);
// Ends a stop, delivering `signal` unless it is 0. A thread that is leaving is let go instead.
void tracer_resume(struct tracer *tracer, const struct stop *stop, enum pace pace, int signal);

// Makes the threads of a process stop soon, but for those that will at the end of a system call.
void tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t except_tid);
// Makes all threads leave, those to come too, but for `kept_tid`, which may be 0.
void tracer_release(struct tracer *tracer, pid_t kept_tid);

// The signal that the thread was about to get, or 0.
static inline int stop_signal(const struct stop *stop)
{
    return stop->kind == STOP_SIGNAL ? stop->signal.si_signo : 0;
}
