// The first screen: what the time was spent on, the program's functions, and the hottest others.
#pragma once

#include "analysis/flat.h"

// A function that is not the program's.
struct native_row {
    uint32_t function;
    enum activity activity; // of most of its samples
    struct amount self;
};

struct overview {
    struct amount activities[ACTIVITY_COUNT]; // each sample is in one
    // As `program_report_init` gives it. No rows if the runtime's functions have no names.
    struct flat_report program;
    VEC(struct native_row) natives; // heaviest first
};

// Borrows the profile. Unless it `names_program`, a plain flat report tells more.
void overview_init(struct overview *overview, const struct profile *profile);
void overview_free(struct overview *overview);

// Whether it has a runtime, and names for functions that this ran.
bool names_program(const struct profile *profile);
void amounts_by_activity(const struct profile *profile, struct amount ret[static ACTIVITY_COUNT]);
