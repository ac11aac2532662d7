#include "runtime/activities.h"

const struct activity_rules spidermonkey_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("js::gc::GCRuntime::collect*", "js::Nursery::collect*",
                                            "js::GCParallelTask::*", "js::GCMarker::*")},
                     {ACTIVITY_COMPILER,
                      PATTERNS("js::jit::*Compile*", "js::jit::Bailout*", "js::wasm::*Compile*")},
                     {ACTIVITY_LOADING, PATTERNS("js::frontend::*")},
                     {ACTIVITY_PROGRAM, PATTERNS("js::Interpret", "Interpret")}),
};
