#include "event/activity.h"

const char *activity_name(enum activity activity)
{
    static const char *const names[ACTIVITY_COUNT] = {
        [ACTIVITY_PROGRAM] = "program", [ACTIVITY_RUNTIME] = "runtime",
        [ACTIVITY_GC] = "gc",           [ACTIVITY_COMPILER] = "compiler",
        [ACTIVITY_LOADING] = "loading", [ACTIVITY_NATIVE] = "native",
        [ACTIVITY_KERNEL] = "kernel",   [ACTIVITY_BLOCKED] = "blocked"};
    return names[activity];
}
