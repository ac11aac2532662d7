// The events of one CPU, and the ring that they share.
#pragma once

#include "record/perf_attr.h"
#include "record/ring.h"

struct cpu_event {
    int fd;
    uint32_t type; // index into the attrs
    uint64_t id;   // that its records carry, and those of the threads that inherit it
};

struct perf_cpu {
    uint32_t number;
    bool is_online;
    // An event of our own holds the ring, so that it does not depend on any sampled thread.
    int ring_fd;
    struct ring ring;
    VEC(struct cpu_event) events;

    // A thread that began while we attached may have inherited events and been given its own too.
    bool may_have_duplicates;
    struct id_map type_of_id;
    struct id_map heard_id; // by thread and type: the one event whose records count
};

// On failure it sets errno, and leaves nothing to close.
bool perf_cpu_open(struct perf_cpu *cpu, const struct perf_attrs *attrs, uint32_t number,
                   size_t ring_bytes);
void perf_cpu_close(struct perf_cpu *cpu);

// Opens every event for a thread, or with -1 for all. Returns 0, or the first error.
int perf_cpu_add_events(struct perf_cpu *cpu, const struct perf_attrs *attrs, pid_t tid);
void perf_cpu_enable(const struct perf_cpu *cpu);
uint64_t perf_cpu_disable(const struct perf_cpu *cpu); // Returns how many records were lost.

// Where a record has the id of the event that made it.
size_t record_id_offset(const uint8_t *record);
bool perf_cpu_is_duplicate(struct perf_cpu *cpu, const uint8_t *record);
// A new thread has this id, so what was heard of it counts no longer.
void perf_cpu_forget_thread(struct perf_cpu *cpu, uint32_t tid, size_t type_count);
