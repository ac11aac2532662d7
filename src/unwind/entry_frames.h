// The C library calls `main`, and each thread's function, from code that may keep no frame pointer,
// nor in musl have tables. A walk may end there, though nothing is missing but the same one or two
// entry frames.
#pragma once

#include "base/map.h"
#include "space/space.h"
#include "unwind/walk.h"

// All zeros knows none.
struct entry_frames {
    struct id_map by_address; // a hash of process and return address, to `entries`
    VEC(struct entry) entries;
};

struct entry_query {
    const struct space *space;
    const struct process *process;
    uint64_t time_ns;
};

// Remembers how a whole chain ends.
void entry_frames_learn(struct entry_frames *known, const struct entry_query *query,
                        const struct chain *chain);
// Whether a cut chain ends where the C library starts a thread. If this process has been seen to
// come there, the frames that it came by are appended.
bool entry_frames_complete(struct entry_frames *known, const struct entry_query *query,
                           struct chain *chain);
void entry_frames_free(struct entry_frames *known);
