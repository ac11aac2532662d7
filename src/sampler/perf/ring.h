// One of the kernel's ring buffers of perf records.
#pragma once

#include "format/perf/layout.h"

#define RING_ALL UINT64_MAX

struct record_sink {
    void (*take)(void *context, const uint8_t *record); // a whole one, valid during the call
    void *context;
};

struct ring {
    struct perf_event_mmap_page *control; // NULL until mapped
    size_t data_bytes;                    // a power of two, of whole pages
};

bool ring_map(struct ring *ring, int fd, size_t data_bytes); // Sets errno on failure.
void ring_unmap(struct ring *ring);
uint64_t ring_head(const struct ring *ring); // how many bytes have been written
size_t ring_free_bytes(const struct ring *ring);
// Gives the records before `end`, which is an earlier head or RING_ALL. Returns how many bytes were
// free just before it made room, which it does only once it has given them all.
size_t ring_drain(struct ring *ring, uint64_t end, struct record_sink sink);

// For a thread beside the draining one. A position counts bytes as the head does, and must be where
// a record starts that the kernel has not yet written over.
struct perf_event_header ring_header_at(const struct ring *ring, uint64_t position);
const uint8_t *ring_word_at(const struct ring *ring, uint64_t position); // 8 bytes of one
// The whole record: in place, or in `room` if it wraps around.
const uint8_t *ring_peek(const struct ring *ring, uint64_t position,
                         uint8_t room[RECORD_MAX_BYTES]);
