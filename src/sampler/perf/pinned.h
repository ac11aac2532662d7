// A thread that is pinned to one CPU, and woken by each sample there. It takes the CPU from the
// sampled thread, which so stands still while the observer looks at it.
#pragma once

#include "sampler/observer.h"
#include "sampler/perf/cpu.h"

struct pinned;

// All is borrowed.
struct pinned_options {
    const struct perf_attrs *attrs;
    struct sample_observer *observer;
    struct warnings *warnings;
    int filling_fd; // an eventfd, written to when the ring should be drained
};

// Borrows the CPU's ring, which it only peeks at. NULL, with a warning, if it cannot start.
struct pinned *pinned_start(const struct perf_cpu *cpu, const struct pinned_options *options);
void pinned_stop(struct pinned *pinned); // Accepts NULL.
// Has the CPU's events wake the thread, or no longer. While they do, each sample also disturbs
// whoever polls the ring.
void pinned_listen(const struct pinned *pinned, const struct perf_cpu *cpu, bool is_on);
