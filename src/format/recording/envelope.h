// What goes around a recording's records to make it a perf.data: header, events and features.
#pragma once

#include "base/buffer.h"
#include "event/log.h"

enum {
    DATA_SIZE_AT = 48,
    FEATURE_BITS_AT = 72,
    // The most that one compressed record unpacks to. perf must be told a larger number.
    FRAME_MAX_BYTES = 256 * 1024,
};

// The id by which samples and trailers name an event type.
static inline uint64_t envelope_id(uint32_t type)
{
    return (uint64_t)type + 1;
}

// All that comes before the data, with no data and no features yet.
void envelope_header(const struct event_log *log, struct buffer *ret);
// The feature table and sections, to be written at `offset`. Returns the bitmap's first word.
uint64_t envelope_features(const struct event_log *log, uint64_t offset, struct buffer *ret);
