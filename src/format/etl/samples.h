// Samples and their stacks.
//
// A stack comes in events of its own, in a kernel part and a user part, anywhere in the file; each
// part is either spelled out or a key that a later event defines. Most stacks may belong to events
// other than samples. To keep none of those, the trace is read in three passes: the samples and
// the times of the definitions, the parts, the definitions that are used.
#pragma once

#include "base/map.h"
#include "format/etl/images.h"

enum stack_side { SIDE_KERNEL, SIDE_USER, SIDE_COUNT };

// The event types of a trace.
enum { SAMPLE_BUSY, SAMPLE_IDLE };

struct etl_sample {
    uint64_t time_ns, ip;
    uint32_t pid;
    uint32_t parts[SIDE_COUNT]; // each may be NO_ID
    bool is_idle, is_in_kernel;
};

struct sampled_thread {
    uint64_t key; // its id; all idle threads have id 0, so their processor is in the high half
    VEC(struct etl_sample) samples; // by time, after the first pass
    size_t last_found;
};

struct stack_part {
    size_t first; // in `addresses`
    uint32_t count;
    bool is_thread_start; // at its outer end
};

// A key is defined when it leaves the kernel's cache, and is then reused.
struct key_definition {
    uint64_t key, time_ns;
    uint32_t part;
    bool is_wanted; // by a sample, and not yet read
};

struct etl_samples {
    struct etl_session session;
    uint64_t interval_ns, interval_told_ns;
    VEC(struct sampled_thread) threads;
    VEC(struct stack_part) parts; // each distinct one once
    u64_vec addresses;
    u64_vec chunk_starts; // in time
    uint64_t end_ns;

    struct hash_index part_index;
    struct id_map thread_numbers;
    VEC(struct key_definition) definitions; // by key and time, after the first pass
    bool wants_definitions;
};

enum sample_pass { PASS_SAMPLES, PASS_PARTS, PASS_DEFINITIONS, PASS_COUNT };

// Returns the pass in which this kernel event is read, and reads it if that is `pass`.
enum sample_pass samples_take(struct etl_samples *samples, struct etl_event *event,
                              enum sample_pass pass);
// Returns whether the next pass is needed.
bool samples_end_pass(struct etl_samples *samples, enum sample_pass pass);
// `has_gaps` says that events are missing from the trace.
void samples_finish(struct etl_samples *samples, const struct etl_tasks *tasks,
                    const struct etl_images *images, bool has_gaps);
// Those of these chunks, by time. Any thread may call it.
void samples_give(const struct etl_samples *samples, size_t first, size_t end,
                  struct sample_sink sink);
void samples_free(struct etl_samples *samples);
