#include "runtime/activities.h"

// The runtime is shipped without symbols. Its JIT has a library of its own, but a collection on one
// of the program's threads shows only with the runtime's debug file.
const struct activity_rules dotnet_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("WKS::GCHeap::GarbageCollect*", "???::gc_heap::gc1",
                                            "???::gc_heap::garbage_collect")},
                     {ACTIVITY_COMPILER, PATTERNS("UnsafeJitFunction")},
                     {ACTIVITY_LOADING, PATTERNS("ClassLoader::*", "MethodTableBuilder::*",
                                                 "AssemblySpec::Load*", "coreclr_initialize")}),
    .libraries = RULES({ACTIVITY_COMPILER, PATTERNS("libclrjit.so", "clrjit.dll")},
                       {ACTIVITY_RUNTIME, PATTERNS("libclrgc*.so", "libhost*.so")}),
    .threads = RULES({ACTIVITY_GC, PATTERNS(".NET Server GC", ".NET BGC", ".NET Background*")},
                     {ACTIVITY_COMPILER, PATTERNS(".NET Tiered*")}),
};
