// How a runtime's reader finds deoptimisations: in a log that the runtime keeps anyway, or at each
// call of its deoptimiser.
#pragma once

#include "event/code.h"

struct reader;

struct found_deopt {
    uint64_t time_ns;
    uint32_t tid; // or MARKER_ANY_THREAD
    // As `describe` gives the compiled code, with the place as its only position, if that is known.
    struct code_details code;
    const char *kind, *reason; // or NULL
    bool is_routine;           // as in event/deopt.h
};

typedef VEC(struct found_deopt) found_deopt_vec;

// Each that is found goes into `ret`, with its strings in the arena.
struct deopt_reader {
    // The address of the deoptimiser, or 0. It is watched in the process's first thread, and in
    // those for which the reader has names.
    uint64_t entry;
    // Gets the time and the thread in `ret`, and the call's first three arguments.
    bool (*read_call)(struct reader *reader, const uint64_t *arguments, struct arena *arena,
                      struct found_deopt *ret);
    // Or this, which is called in each round: adds what the log has gained.
    void (*read_log)(struct reader *reader, struct arena *arena, found_deopt_vec *ret);
};
