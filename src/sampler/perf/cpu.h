// The events of one CPU, and the ring that they share. A backup event has a ring of its own.
#pragma once

#include "sampler/perf/attr.h"
#include "sampler/perf/ring.h"

struct cpu_event {
    int fd;
    uint32_t type; // index into the attrs; one past them for the backup
    uint64_t id;   // that its records carry, and those of the threads that inherit it
};

struct cpu_ring {
    int fd; // An event of our own holds the ring, so that it does not depend on any sampled thread.
    struct ring ring;
    size_t record_bytes; // about the largest
    bool was_full;       // when it last held anything
    uint64_t told_lost;
};

struct ring_gap {
    uint64_t start_ns, end_ns;
};

struct perf_cpu {
    uint32_t number;
    bool is_online;
    struct cpu_ring main, backup;
    uint64_t last_sample_ns; // in the main ring
    struct ring_gap gaps[2]; // when that was full: before this draining, and before the last
    VEC(struct cpu_event) events;
    VEC(int) switch_fds;
    struct pinned *pinned; // once samples have been observed

    // A thread that began while we attached may have inherited events and been given its own too.
    bool may_have_duplicates;
    struct id_map type_of_id;
    struct id_map heard_id; // by thread and type: the one event whose records count
};

// On failure it sets errno, and leaves nothing to close.
bool perf_cpu_open(struct perf_cpu *cpu, const struct perf_attrs *attrs, uint32_t number,
                   size_t ring_bytes, size_t backup_bytes);
void perf_cpu_close(struct perf_cpu *cpu);

// Opens every event for a thread, or with -1 for all. Returns 0, or the first error.
int perf_cpu_add_events(struct perf_cpu *cpu, const struct perf_attrs *attrs, pid_t tid);
void perf_cpu_enable(const struct perf_cpu *cpu);
void perf_cpu_disable(const struct perf_cpu *cpu);
void perf_cpu_drain(struct perf_cpu *cpu, struct record_sink sink);

// For a CPU that is disabled.
struct losses perf_cpu_losses(const struct perf_cpu *cpu, const struct perf_attrs *attrs);

bool perf_cpu_is_duplicate(struct perf_cpu *cpu, const uint8_t *record);
// A new thread has this id, so what was heard of it counts no longer.
void perf_cpu_forget_thread(struct perf_cpu *cpu, uint32_t tid, size_t type_count);
