#include "runtime/activities.h"

const struct activity_rules mono_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("sgen_perform_collection*", "mono_gc_collect",
                                            "GC_collect*", "GC_try_to_collect*")},
                     {ACTIVITY_COMPILER, PATTERNS("mini_method_compile", "mono_jit_compile_method*",
                                                  "mono_compile_method*")},
                     {ACTIVITY_LOADING, PATTERNS("mono_assembly_*", "mono_image_open*", "mini_init",
                                                 "mono_class_init*")}),
    .threads = RULES({ACTIVITY_GC, PATTERNS("SGen worker")}),
};
