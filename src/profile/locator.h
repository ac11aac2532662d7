// Turns the addresses of samples into an interner's locations and callers. It remembers each answer
// for as long as that holds. One thread at a time.
#pragma once

#include "profile/chain.h"
#include "profile/frame_placer.h"
#include "profile/interner.h"

struct locator {
    const struct replay *replay;
    const struct frame_placer *placer; // NULL unless frames come named
    struct interner *interner;
    const struct process *kernel_process;
    struct module *kernel;
    struct address_slot *addresses;
    size_t lasting_slots;
    u32_vec ids;
};

struct raw_stack {
    const struct process *process;
    uint64_t time_ns, ip;
    uint32_t process_number, type;
    enum cpu_mode mode;
    struct words chain, branches;
};

// An answer, and the times for which it holds.
struct remembered {
    uint64_t from_ns, until_ns;
    uint32_t id;
};

// `slot_count`, a power of two, is about how many answers it remembers.
void locator_init(struct locator *locator, const struct replay *replay,
                  const struct frame_placer *placer, struct interner *interner, size_t slot_count);
void locator_free(struct locator *locator);

void prefetch_leaf(const struct locator *locator, const struct raw_stack *raw);
uint32_t locate_leaf(struct locator *locator, const struct raw_stack *raw);
// The branches count as part of them.
struct remembered locate_callers(struct locator *locator, const struct raw_stack *raw);
