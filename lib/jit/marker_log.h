// The marker file: records in a shared mapping, which any thread adds to without a lock or a system
// call, and which outlives a killed process. Only for use while recording.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum marker_kind { KIND_UNFINISHED, KIND_PADDING, KIND_SCHEMA, KIND_INSTANT, KIND_SPAN };

struct marker_record {
    _Atomic uint32_t kind; // stored last
    _Atomic uint32_t size; // of all of it, a multiple of 8; storing it claims the space
    uint8_t body[];
};

// A zeroed record with room for the body. NULL, and counted in the file, if there is no room.
struct marker_record *jitsight_marker_claim(size_t body_size);

static inline void marker_commit(struct marker_record *record, enum marker_kind kind)
{
    atomic_store_explicit(&record->kind, kind, memory_order_release);
}
