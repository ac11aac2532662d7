#include "runtime/activities.h"

const struct activity_rules julia_activities = {
    .natives = RULES(
        {ACTIVITY_GC, PATTERNS("*jl_gc_collect", "gc_mark_*", "gc_sweep_*", "jl_*_gc_threadfun")},
        {ACTIVITY_COMPILER, PATTERNS("jl_type_infer", "jl_compile_method_internal")},
        {ACTIVITY_LOADING, PATTERNS("*jl_restore_*", "jl_fl_parse", "*jl_expand*", "*julia_init")}),
    .libraries = RULES({ACTIVITY_COMPILER, PATTERNS("libjulia-codegen.so*", "libLLVM*jl*")}),
};
