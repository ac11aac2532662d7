// The events that hooks inside a program sample: bytes allocated, those of them that were alive at
// the end, and time spent waiting for locks.
#pragma once

#include "event/event_type.h"

#define ALLOC_EVENT "alloc"
#define LIVE_EVENT "alloc-live"
#define LOCK_EVENT "lock"

// The type of an object that was allocated, or of a lock.
struct object_type {
    uint64_t id; // never 0
    const char *name;
};

enum { MOST_OBJECT_TYPES = (1 << 14) - 1 }; // Further ones have no name.

// By its name, so that it is the same in every recording.
uint64_t object_type_id(const char *name);

struct event_type hooked_event_type(const char *name); // It borrows the name.
bool event_is_hooked(const struct event_type *type);   // `type` may be NULL.
// Its samples may have them: it is hooked, or is another profiler's event in bytes or waiting time.
bool event_has_object_types(const struct event_type *type);
