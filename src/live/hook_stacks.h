// The stacks of the samples that hooks take: they begin where the program allocated or waited.
#pragma once

#include "sampler/event.h"
#include "space/space.h"

// Each gives the sample a new chain, in `scratch`, which must not hold its present one.

// Takes off the hook's own frames, and those of the runtime that it was called by.
void trim_hook_frames(struct space *space, const struct process *process, struct raw_sample *raw,
                      u64_vec *scratch);
// Has the process's reader turn the frames that a hook has listed into addresses.
void place_listed_frames(struct space *space, const struct process *process, struct raw_sample *raw,
                         u64_vec *scratch);
