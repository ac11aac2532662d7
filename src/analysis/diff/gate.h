// What `diff --fail-above` fails on.
#pragma once

#include "analysis/diff/diff.h"

struct gate_failure {
    const struct diff_row *row;
    const struct function *function; // NULL for an activity
    enum activity activity;
};

struct gate {
    double limit;                      // 0.01 is one point
    bool amounts_compare;              // the profiles are of one event
    VEC(struct gate_failure) failures; // functions, largest change first; then activities
};

// Fills `failures`, which borrow the diff.
void gate_judge(struct gate *gate, const struct diff *diff);

static inline void gate_free(struct gate *gate)
{
    vec_free(&gate->failures);
}
