#include "runtime/activities.h"

const struct activity_rules luajit_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("lj_gc_step*", "lj_gc_fullgc", "gc_onestep")},
                     {ACTIVITY_COMPILER, PATTERNS("lj_trace_ins", "trace_state", "lj_asm_trace")},
                     {ACTIVITY_LOADING, PATTERNS("lua_load*", "luaL_load*", "lj_parse")}),
};
