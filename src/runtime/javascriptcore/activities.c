#include "runtime/activities.h"

const struct activity_rules javascriptcore_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("JSC::Heap::run*Phase", "JSC::SlotVisitor::*",
                                            "JSC::MarkedBlock::Handle::*weep*")},
                     {ACTIVITY_COMPILER, PATTERNS("JSC::JITPlan::*", "JSC::DFG::Plan::*",
                                                  "JSC::B3::*", "JSC::JIT::*ompile*")},
                     {ACTIVITY_LOADING, PATTERNS("JSC::Parser<*", "JSC::BytecodeGenerator::*")},
                     {ACTIVITY_PROGRAM, PATTERNS("llint_op_*", "llint_entry")}),
    .threads = RULES({ACTIVITY_GC, PATTERNS("HeapHelper", "Heap Helper Thr*")},
                     {ACTIVITY_COMPILER, PATTERNS("JITWorker", "JIT Worklist He*")}),
};
