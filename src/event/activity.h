// What a sample's time was spent on. The names are part of the JSON interface; the numbers are
// stored in recordings.
#pragma once

#include <stdbool.h>

enum activity {
    ACTIVITY_PROGRAM,  // its own code and its libraries', compiled or interpreted
    ACTIVITY_RUNTIME,  // builtins, inline caches, the interpreter's helpers
    ACTIVITY_GC,       // collecting; allocating is the runtime's
    ACTIVITY_COMPILER, // making machine code
    ACTIVITY_LOADING,  // finding, parsing and linking modules and classes, and making bytecode
    ACTIVITY_NATIVE,   // native libraries
    ACTIVITY_KERNEL,
    ACTIVITY_BLOCKED,
    ACTIVITY_COUNT,
};

// A set of activities, with bit n for activity n.
typedef unsigned activity_set;

const char *activity_name(enum activity activity);

// Whether all that a function of this activity calls counts for it too, down to the next function
// of the program: a collector's memcpy and page faults are the collector's.
static inline bool activity_covers_callees(enum activity activity)
{
    return activity == ACTIVITY_GC || activity == ACTIVITY_COMPILER || activity == ACTIVITY_LOADING;
}
