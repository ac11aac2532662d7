// The marker of a crash. All its fields are text, and empty where they are not known.
#pragma once

#define CRASH_SCHEMA "crash"

enum crash_field {
    CRASH_SIGNAL,      // "SIGSEGV"
    CRASH_CAUSE,       // what the kernel says, or who sent the signal
    CRASH_ADDRESS,     // of the memory that could not be accessed
    CRASH_INSTRUCTION, // its address and its text
    CRASH_STACK,       // a line for each frame, innermost first
    CRASH_THREAD,      // its name
    CRASH_ENDED_BY,    // the signal that a handler turned the fault into
    CRASH_FIELD_COUNT,
};
