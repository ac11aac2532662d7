// A stall: for a long while, an event loop did not return to its poll. It is stored as a span.
#pragma once

#include "base/text.h"
#include "event/clock.h"
#include "event/marker.h"

#define STALL_MARKER "stall"
#define STALL_CATEGORY "event loop"
#define SHORTEST_STALL_NS (50 * NS_PER_MS)

static inline bool is_stall(const struct marker_event *marker)
{
    return !marker->is_instant && text_equal(marker->name, STALL_MARKER) &&
           text_equal(marker->category, STALL_CATEGORY);
}
