// Adds to sample tables, keeping each location, stack and thread once. All zeros is an empty one.
#pragma once

#include "profile/profile.h"

struct interner {
    struct sample_tables tables;
    struct hash_index locations, stacks, threads, samples;
    u32_vec first_samples; // by stack; only the others are in `samples`
};

uint32_t intern_location(struct interner *interner, const struct location *location);
// `ids` are as they will lie in `stack_locations`. `stack.first` is ignored.
uint32_t intern_stack(struct interner *interner, const uint32_t *ids, struct stack stack);
uint32_t intern_thread(struct interner *interner, const struct thread *thread);
// Folds the sample into one that differs only in time, if there is one. Returns its index.
uint32_t intern_sample(struct interner *interner, const struct sample *sample);

// False if the count would overflow.
static inline bool fold_sample(struct sample *into, const struct sample *sample)
{
    if (into->count > UINT32_MAX - sample->count)
        return false;
    into->count += sample->count;
    into->weight = add_saturating(into->weight, sample->weight);
    return true;
}

// Appends all of `other`, as if its samples had been added here. `other` is then fit only for
// freeing.
void interner_join(struct interner *interner, struct sample_tables *other, bool keeps_times);
// Frees the indexes, and leaves the tables.
void interner_finish(struct interner *interner);
