// One stack for each thread of a profile: that of its first sample that was read best.
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct stack_frame {
    uint32_t frame; // index into the profile's
    const struct location *location;
    bool is_program; // as opposed to its runtime's, or native code
};

struct thread_stack {
    const struct sample *sample;
    const struct thread *thread;
    VEC(struct stack_frame) frames; // innermost first
    bool has_program;
};

struct thread_stacks {
    const struct profile *profile;
    VEC(struct thread_stack) all;
    struct id_map index_of_tid;
};

// The profile must keep times. Without `keeps_native`, a stack with frames of the program loses the
// others, but for those that the innermost has called.
void thread_stacks_init(struct thread_stacks *stacks, const struct profile *profile,
                        bool keeps_native);
void thread_stacks_free(struct thread_stacks *stacks);
// Leaves the profile only the samples that were chosen, after which `sample` is not valid.
void keep_chosen_samples(struct profile *profile, const struct thread_stacks *stacks);
const struct thread_stack *thread_stacks_find(const struct thread_stacks *stacks, uint32_t tid);
