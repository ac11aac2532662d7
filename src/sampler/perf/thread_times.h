// The CPU time of each sampled thread, from an event that counts nothing: the kernel keeps the time
// for which it was enabled and its thread ran, and writes that out when a thread that inherited it
// ends. It writes from any CPU, which a ring that takes samples would not survive, so these records
// have a ring of their own.
#pragma once

#include "sampler/perf/attr.h"
#include "sampler/perf/ring.h"

// All zeros is one that is closed, and then every call does nothing.
struct perf_thread_times {
    struct event_sink sink; // set before each draining
    struct perf_event_attr attr;
    uint32_t cpu;
    uint64_t interval_ns; // between samples
    int ring_fd;
    struct ring ring;
    VEC(struct followed_thread) threads;
    struct id_map index_of_tid;
    size_t ended_count, barrier_count;
    uint32_t last_ended_tid;
};

// The ring is no larger than `ring_bytes`. False if not even one page of it can be had.
bool perf_thread_times_open(struct perf_thread_times *times, enum target_kind target, uint32_t cpu,
                            uint64_t interval_ns, size_t ring_bytes);
void perf_thread_times_close(struct perf_thread_times *times);

// Follows a thread and those that it starts. Call it before the thread gets other events. Returns
// 0, or the error.
int perf_thread_times_add(struct perf_thread_times *times, uint32_t pid, uint32_t tid);
void perf_thread_times_enable(struct perf_thread_times *times);

// Takes each change from the sampling events.
void perf_thread_times_note(struct perf_thread_times *times, const struct space_event *change);
// Gives the threads that have ended, and with `is_last` all others too.
void perf_thread_times_drain(struct perf_thread_times *times, bool is_last);
