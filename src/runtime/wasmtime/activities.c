#include "runtime/activities.h"

const struct activity_rules wasmtime_activities = {
    .natives = RULES({ACTIVITY_COMPILER, PATTERNS("*cranelift*", "regalloc2::*", "winch_*")},
                     {ACTIVITY_LOADING, PATTERNS("wasmparser::*")}),
};
