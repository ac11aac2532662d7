// Describes a thread that is about to die of a signal, from outside.
#pragma once

#include "live/rounds.h"
#include "trace/arch.h"

// A signal, and the thread as it was then.
struct fault {
    pid_t tid;
    siginfo_t signal;
    struct registers registers;
};

// One program in one process.
struct image {
    pid_t pid;
    uint64_t start_ns;
};

struct crash {
    struct fault last;
    const char *thread_name;
    // The faults for which a handler was called, whether it has returned or not.
    const struct fault *handled;
    size_t handled_count;
    // The process, then those that it was forked from, whose generated code it may have.
    const struct image *lineage;
    size_t lineage_count;
};

// The thread must be stopped.
void crash_report(const struct crash *crash, struct rounds *rounds);
