// Finds where a named frame lies in memory. Text gives an address or an offset in a file, and may
// or may not tell of the mappings.
#pragma once

#include "profile/profile.h"

struct frame_placer;

// NULL if the source has no named frames. Any thread may then ask.
struct frame_placer *frame_placer_create(const struct replay *replay);
void frame_placer_destroy(struct frame_placer *placer); // Accepts NULL.

// The address in the process, or 0 if the mappings do not tell.
uint64_t placed_address(const struct frame_placer *placer, const struct named_frame *frame,
                        const struct process *process, uint64_t time_ns);

// Fills in what is known of `ret`, whose `process` and `is_return` are set. Returns what says how
// long that holds.
struct owner place_named_frame(const struct frame_placer *placer, uint32_t index, uint64_t time_ns,
                               struct location *ret);
