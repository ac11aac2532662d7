// What was sampled, and what the weight of a sample measures.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The clock of `record --off-cpu`: running and blocked time together.
#define WALL_CLOCK_EVENT "wall-clock"
// The time in which Windows had nothing to run.
#define IDLE_EVENT "idle"

// The `perf_type` of another profiler's event that is no clock. Its `perf_config` is its unit.
#define IMPORTED_EVENT_TYPE 0x7fff0000

struct event_type {
    const char *name;
    uint32_t perf_type; // as in perf_event_attr
    uint64_t perf_config;
    // Samples a second if `is_frequency`, else the period. An imported event has one only if its
    // counts are scaled up from the samples that were taken.
    uint64_t rate;
    bool is_frequency;
    bool excludes_kernel, excludes_user;
    bool has_stacks, has_branches;
    uint8_t precision;         // as precise_ip: 0 may skid
    uint32_t stack_copy_bytes; // the most that a sample copied for unwinding; 0 if untold
    uint32_t max_frames;       // where the kernel cuts a call chain; 0 if it does not
};

// Stored in recordings, so new units go at the end.
enum weight_unit { WEIGHT_COUNT, WEIGHT_NANOSECONDS, WEIGHT_BYTES };

bool perf_event_counts_time(uint32_t perf_type, uint64_t perf_config);

// These take NULL for samples of several events, each of which weighs 1.
enum weight_unit event_unit(const struct event_type *type);
// All CPU clocks are, and so are events that differ only in modifiers such as ":u". Text without
// periods may name a clock, but its samples are no times.
bool are_like_events(const struct event_type *a, const struct event_type *b);
bool event_is_cpu_time(const struct event_type *type);
// Some or all of its samples are of threads that did not run. `type` is not NULL.
bool event_has_blocked_time(const struct event_type *type);
// The time between two samples that a clock was set to. 0 if it is unknown, or for other events.
uint64_t event_interval_ns(const struct event_type *type);

const char *weight_unit_name(enum weight_unit unit); // "count", "nanoseconds" or "bytes"
// Its samples differ so much in weight that their count says little. `type` may be NULL.
bool event_has_uneven_samples(const struct event_type *type);
