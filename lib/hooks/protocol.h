// What the hooks tell the recorder. They join as the timer does, with a mailbox of their own. The
// request of their invitation, which HOOKS_VARIABLE holds, is a set of `1 << enum hook_event`.
//
// Each entry has `struct hook_fields`, and its tail ends in a text:
//
//   ENTRY_SAMPLE         a `struct timer_state` with the stack, then the type
//   ENTRY_LISTED_SAMPLE  `struct listed_frame`s, innermost first, then the type
//   ENTRY_FREED          nothing: `object` is gone
//   ENTRY_TYPED          the type of `object`, whose sample had TYPE_FOLLOWS
//   ENTRY_COLLECTION     the name of a pause, which lasted from `start_ns` to the entry's time
//   ENTRY_WARNING        what the user should know
#pragma once

#include <stdint.h>

// Allocations weigh bytes, and waits nanoseconds.
enum hook_event { HOOK_ALLOC, HOOK_LOCK, HOOK_EVENT_COUNT };

static inline const char *hook_event_name(enum hook_event event)
{
    return event == HOOK_ALLOC ? "alloc" : "lock";
}

enum hook_flags {
    // The hook is deep inside a runtime, whose own frames up to the program's tell nothing.
    INSIDE_RUNTIME = 1,
    TYPE_FOLLOWS = 2, // the object was not yet filled in
    // The object is freed only by a collector, so it is not known to be alive before one has run.
    IS_COLLECTED = 4,
    FINDS_GARBAGE = 8, // of a collection that looks at the newest objects
    STOPS_ALL_THREADS = 16,
    LIST_IS_CUT = 32,
};

enum { MOST_HOOK_TEXT_BYTES = 255, MOST_LISTED_FRAMES = 1024 };

// For a stack that is not in one piece. The runtime's reader knows what the two mean.
struct listed_frame {
    uint64_t function, position;
};
