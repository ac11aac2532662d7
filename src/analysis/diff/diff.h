// What changed between two profiles. Results borrow both profiles.
#pragma once

#include "analysis/rows.h"

enum side { SIDE_BASE, SIDE_NEXT, SIDE_COUNT };

// Which function of one profile is which of the other, one to one, by name and source.
// - Names and signatures must be equal. A number that alone tells functions apart, such as a
//   WebAssembly index, is ignored where that leaves one candidate. `work.constprop.0` is `work`.
// - Files and libraries are paired by the longest common end of their paths. A binary may be
//   renamed, or lose its debug information.
// - A function that is alone with its name in its file may move any distance, unless those around
//   it show that it is another. Namesakes are paired if they moved as far as their neighbours.
struct function_matches {
    uint32_t *other[SIDE_COUNT]; // by function id: the id on the other side, or NO_ID
};

void function_matches_init(struct function_matches *matches, const struct profile *base,
                           const struct profile *next);
void function_matches_free(struct function_matches *matches);

// Where nothing changed, the chance that sampling alone gets any function flagged.
#define DIFF_NOISE_LEVEL 0.001
// Runs of the same work truly differ by less than this, and enough samples would prove it.
#define DIFF_NOISE_FLOOR 0.005

struct diff_options {
    bool uses_total;  // compare what ran in a function and below it, not only in it
    bool is_absolute; // compare amounts, in parts of the base's whole, and not shares
    // Compare only the program's functions, each with the runtime and native code that it calls.
    bool is_of_program;
};

struct diff_side {
    uint32_t function; // or NO_ID
    struct amount self, total;
    double share;   // of the compared amount, in its own profile
    enum tier tier; // its main one; TIER_COUNT without samples
};

struct diff_row {
    struct diff_side sides[SIDE_COUNT];
    double change;  // 0.01 is one percentage point more
    double growth;  // of its amount, in parts of the base's whole
    double p_value; // corrected for the number of functions
    bool is_beyond_noise, has_changed_tier;
};

struct diff {
    const struct profile *profiles[SIDE_COUNT];
    struct diff_options options;
    bool is_exact; // both are traces, so amounts are compared, and no difference is noise
    VEC(struct diff_row) rows; // those that are flagged first, then by size of change
    size_t compared_count;     // of rows with any of the compared amount
    // Their sides have no function, and each amount is both `self` and `total`.
    struct diff_row activities[ACTIVITY_COUNT];
};

void diff_init(struct diff *diff, const struct profile *base, const struct profile *next,
               struct diff_options options);
void diff_free(struct diff *diff);

// As the later profile knows it, if it does.
const struct function *diff_row_function(const struct diff *diff, const struct diff_row *row);

static inline uint64_t diff_amount(const struct diff *diff, const struct diff_side *side)
{
    return diff->options.uses_total ? side->total.weight : side->self.weight;
}

// Without a runtime, or where one input cannot tell of it, activities say nothing.
static inline bool diff_has_activities(const struct diff *diff)
{
    return diff->profiles[SIDE_BASE]->has_runtime && diff->profiles[SIDE_NEXT]->has_runtime;
}

// Whether the input, as folded stacks do, tells nothing of the function but its name.
bool is_only_a_label(const struct function *function);
