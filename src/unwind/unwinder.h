// Turns a sample's registers and stack bytes into a call chain, choosing a method frame by frame.
#pragma once

#include "event/sample.h"
#include "space/space.h"

struct unwinder; // Holds caches. One thread at a time; several may share a space.

// The registers that the unwinder wants sampled, as perf's sample_regs_user. 0 if it cannot unwind
// that architecture.
uint64_t unwind_register_mask(enum architecture architecture);

// `architecture` is the kernel's; a sample's register ABI tells a 32-bit program under it.
struct unwinder *unwinder_create(struct space *space, enum architecture architecture);
void unwinder_destroy(struct unwinder *unwinder); // Accepts NULL.

// For `unwinder_walk`, which is inline since most samples have no stack.
struct words unwinder_walk_stack(struct unwinder *unwinder, const struct process *process,
                                 const struct sample_event *sample);

// The sample's whole chain, in the convention of event/sample.h: its kernel frames, then the user
// frames, then why the walk ended. Where the sample has the kernel's frame-pointer chain too, that
// continues the walk beyond the copied stack. Valid until the next call. A sample without user
// registers, or with no room for a stack, keeps its chain.
static inline struct words unwinder_walk(struct unwinder *unwinder, const struct process *process,
                                         const struct sample_event *sample)
{
    return sample->stack ? unwinder_walk_stack(unwinder, process, sample) : sample->chain;
}

// For each word of the last walk's chain, where that frame starts on the stack; 0 if unknown.
const uint64_t *unwinder_stack_pointers(const struct unwinder *unwinder);
