// Samples and their stacks.
//
// A stack comes in events of its own, in a kernel part and a user part, anywhere in the file; each
// part is either spelled out or a key that a later event defines. Most stacks may belong to events
// other than samples. To keep none of those, the trace is read in three passes: the samples, the
// parts, the definitions.
#pragma once

#include "format/etl/images.h"

enum stack_side { SIDE_KERNEL, SIDE_USER, SIDE_COUNT };

// The event types of a trace.
enum { SAMPLE_BUSY, SAMPLE_IDLE };

struct etl_sample {
    uint64_t time_ns, ip;
    uint64_t thread; // its id; all idle threads have id 0, so their processor is in the high half
    uint32_t pid;
    uint32_t parts[SIDE_COUNT]; // each may be NO_ID
    bool is_idle, is_in_kernel;
};

struct stack_part {
    size_t first; // in `addresses`
    uint32_t count;
    bool is_thread_start; // at its outer end
};

// A part that waits for its key's definition.
struct key_use {
    uint64_t key, time_ns;
    uint64_t defined_ns;
    size_t first_sample;
    uint32_t sample_count;
    uint32_t part;
    enum stack_side side;
};

struct etl_samples {
    struct etl_session session;
    uint64_t interval_ns, interval_told_ns;
    VEC(struct etl_sample) samples;
    VEC(struct stack_part) parts; // each distinct one once
    u64_vec addresses;

    struct hash_index part_index;
    VEC(struct key_use) uses;
};

enum sample_pass { PASS_SAMPLES, PASS_PARTS, PASS_DEFINITIONS, PASS_COUNT };

// Returns the pass in which this kernel event is read, and reads it if that is `pass`.
enum sample_pass samples_take(struct etl_samples *samples, struct etl_event *event,
                              enum sample_pass pass);
// Returns whether the next pass is needed.
bool samples_end_pass(struct etl_samples *samples, enum sample_pass pass);
// Orders the samples by time. `has_gaps` says that events are missing from the trace.
void samples_finish(struct etl_samples *samples, const struct etl_tasks *tasks,
                    const struct etl_images *images, bool has_gaps);
// Any thread may call it.
void samples_give(const struct etl_samples *samples, size_t first, size_t end,
                  struct sample_sink sink);
void samples_free(struct etl_samples *samples);
