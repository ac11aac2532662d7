// Gives samples the frames that interpreters keep on the heap. They are read on the sampler's
// threads, as a sample is taken, and wait here until `live` has unwound that sample.
#pragma once

#include "sampler/sampler.h"
#include "space/space.h"

struct heap_frames;

// Borrows all. It observes the sampler while any process has such a runtime, so stop that first.
struct heap_frames *heap_frames_create(struct sampler *sampler, runtime_list known,
                                       struct event_log *log, struct warnings *warnings);
void heap_frames_destroy(struct heap_frames *heap); // Accepts NULL.

// After the change was applied, and had made this mapping or NULL. It may add to the log's sources.
void heap_frames_take_change(struct heap_frames *heap, struct space *space,
                             const struct space_event *change, const struct mapping *mapping);
void heap_frames_end_process(struct heap_frames *heap, uint32_t pid);
// Rewrites the chain, which then is valid until the next call. `stack_pointers` is the unwinder's,
// or NULL. Returns the runtime's name for the thread, if it has told it; valid until the round
// ends.
const char *heap_frames_add(struct heap_frames *heap, struct space *space, struct raw_sample *raw,
                            const uint64_t *stack_pointers);
// All samples up to this time have been given.
void heap_frames_end_round(struct heap_frames *heap, uint64_t time_ns);
