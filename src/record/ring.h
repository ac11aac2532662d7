// One of the kernel's ring buffers of perf records.
#pragma once

#include "record/sampler.h"

struct ring {
    struct perf_event_mmap_page *control; // NULL until mapped
    size_t data_bytes;                    // a power of two, of whole pages
};

bool ring_map(struct ring *ring, int fd, size_t data_bytes); // Sets errno on failure.
void ring_unmap(struct ring *ring);
void ring_drain(struct ring *ring, struct record_sink sink);
