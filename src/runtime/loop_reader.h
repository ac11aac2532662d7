// How a runtime's event loops are read from outside, while they run. Samples cannot tell one long
// callback from many short ones, and a callback that blocks has none; the loop's own state can.
#pragma once

#include "runtime/heap_reader.h"

// One event loop at one moment.
struct loop_state {
    uint64_t loop; // tells it from the process's others
    // Between two of its polls, this stays the same, and it never comes back. 0 while it polls.
    uint64_t turn;
    uint64_t polled_ns; // it has not polled since this time; or 0
    bool has_served;    // its start-up is known to be over
};

typedef VEC(struct loop_state) loop_state_vec;

// A reader embeds this as its first member. One thread at a time.
struct loop_reader {
    // Appends the loops that it could read. The memory's cache has just been dropped.
    void (*read)(struct loop_reader *reader, uint64_t time_ns, loop_state_vec *ret);
    // `tid` is as the program knows it. NULL if loops run only on the process's first thread.
    bool (*runs_on)(struct loop_reader *reader, uint64_t loop, uint32_t tid);
    void (*destroy)(struct loop_reader *reader);
    uint64_t due_ns; // it may set this, if it has nothing to read until then
};

// As `heap_reader_open`, but the target has no `functions`, and its data is only .bss.
// NULL if the binary has no loop.
typedef struct loop_reader *loop_reader_open(const struct heap_target *target);
