#include "sampler/perf/ring.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t control_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_map(struct ring *ring, int fd, size_t data_bytes)
{
    void *memory =
        mmap(NULL, control_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct ring){memory, data_bytes};
    return true;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, control_bytes() + ring->data_bytes);
    ring->control = NULL;
}

uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

size_t ring_free_bytes(const struct ring *ring)
{
    return subtract_saturating(ring->data_bytes, ring_head(ring) - ring->control->data_tail);
}

const uint8_t *ring_word_at(const struct ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->control + control_bytes() + (position & (ring->data_bytes - 1));
}

// Records are aligned to 8 bytes, so a header never wraps.
struct perf_event_header ring_header_at(const struct ring *ring, uint64_t position)
{
    struct perf_event_header header;
    memcpy(&header, ring_word_at(ring, position), sizeof header);
    return header;
}

const uint8_t *ring_peek(const struct ring *ring, uint64_t position, uint8_t room[RECORD_MAX_BYTES])
{
    size_t size = MIN(ring_header_at(ring, position).size, ring->data_bytes);
    size_t before_end = ring->data_bytes - (position & (ring->data_bytes - 1));
    if (size <= before_end)
        return ring_word_at(ring, position);
    memcpy(room, ring_word_at(ring, position), before_end);
    memcpy(room + before_end, ring_word_at(ring, 0), size - before_end);
    return room;
}

size_t ring_drain(struct ring *ring, uint64_t end, struct record_sink sink)
{
    uint64_t tail = ring->control->data_tail;
    for (;;) {
        uint64_t head = MIN(ring_head(ring), end);
        if (tail == head)
            break;
        size_t size = ring_header_at(ring, tail).size;
        uint8_t joined[RECORD_MAX_BYTES];
        if (size < RECORD_HEADER_BYTES || size > head - tail || size > ring->data_bytes)
            size = head - tail; // not the kernel's doing; nothing after it can be found
        else
            sink.take(sink.context, ring_peek(ring, tail, joined));
        tail += size;
    }
    size_t free_bytes = ring_free_bytes(ring);
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    return free_bytes;
}
