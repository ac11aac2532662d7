// All that happened inside one call, in order.
#pragma once

#include "base/string_pool.h"
#include "event/place.h"

enum trace_entry_kind {
    ENTRY_CALL,
    ENTRY_JUMP,   // into another function, as in a tail call
    ENTRY_SIGNAL, // a call of its handler
    // These have no instructions and no children.
    ENTRY_ERRNO,
    ENTRY_FAILED_SYSTEM_CALL,
};

struct trace_entry {
    enum trace_entry_kind kind;
    uint32_t parent; // an earlier entry; NO_ID for the first
    uint32_t depth;
    uint32_t place;       // where the function was entered, or the instruction that did it
    uint64_t self, total; // instructions
    int number;           // the signal, or the error
    int previous_errno;
    const char *system_call;
    bool was_unwound; // it never returned: an exception or a longjmp left it
};

enum trace_end { END_RETURNED, END_UNWOUND, END_MAX_STEPS, END_INTERRUPTED, END_EXIT, END_EXEC };

// All zeros is no trace.
struct call_trace {
    VEC(struct trace_entry) entries; // each is followed by all that happened inside it
    VEC(struct place) places;
    struct string_pool strings;
    enum trace_end end;
    int fatal_signal; // that killed the thread inside the call; or 0
    uint32_t pid, tid;
    uint64_t call_number; // from 1
    bool knows_errno;
};

// Copies the place with its strings, and returns its index.
uint32_t call_trace_add_place(struct call_trace *trace, struct place place);
// Works out the totals from the `self` counts.
void call_trace_sum(struct call_trace *trace);
void call_trace_free(struct call_trace *trace);

static inline bool entry_is_call(const struct trace_entry *entry)
{
    return entry->kind < ENTRY_ERRNO;
}
