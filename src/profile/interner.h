// What one thread gathers from its part of the input, each thing kept once and numbered as it first
// appears. All zeros is an empty one.
//
// Samples differ in their leaves far more often than in their callers, so the two are kept apart.
#pragma once

#include "base/map.h"
#include "profile/profile.h"

// One sample or, where times are not kept, all that are otherwise equal.
struct tally {
    uint64_t time_ns, weight;
    uint32_t count;
    uint32_t callers, leaf, origin;
};

struct interner {
    struct sample_tables tables; // without samples and stacks
    VEC(struct stack) callers;   // stacks that lack their leaf
    struct id_map origins;       // (thread, object type << SAMPLE_TYPE_BITS | event type)
    VEC(struct tally) tallies;
    struct hash_index location_index, callers_index, thread_index, tally_index;
};

uint32_t intern_location(struct interner *interner, const struct location *location);
// `ids` are as they will lie in `stack_locations`. `shape.first` and `shape.leaf` are ignored.
uint32_t intern_callers(struct interner *interner, const uint32_t *ids, struct stack shape);
uint32_t intern_thread(struct interner *interner, const struct thread *thread);
// Folds each into a tally that differs only in time, if there is one.
void intern_tallies(struct interner *interner, const struct tally *tallies, size_t count);

// Takes over all of `other`, as if it had been added here, but folds no tallies.
void interner_join(struct interner *interner, struct interner *other);
// Hands over the tables, with their samples and stacks, and frees the rest.
struct sample_tables interner_finish(struct interner *interner, bool keeps_times);
