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

size_t ring_drain(struct ring *ring, uint64_t end, struct record_sink sink)
{
    const uint8_t *data = (const uint8_t *)ring->control + control_bytes();
    uint64_t tail = ring->control->data_tail;
    for (;;) {
        uint64_t head = MIN(ring_head(ring), end);
        if (tail == head)
            break;
        size_t start = tail & (ring->data_bytes - 1), before_end = ring->data_bytes - start;
        // Records are aligned to 8 bytes, so a header never wraps.
        size_t size = load_u16(data + start + 6, false);
        if (size < RECORD_HEADER_BYTES || size > head - tail || size > ring->data_bytes) {
            size = head - tail; // not the kernel's doing; nothing after it can be found
        } else if (size <= before_end) {
            sink.take(sink.context, data + start);
        } else {
            uint8_t joined[RECORD_MAX_BYTES];
            memcpy(joined, data + start, before_end);
            memcpy(joined + before_end, data, size - before_end);
            sink.take(sink.context, joined);
        }
        tail += size;
    }
    size_t free_bytes = ring_free_bytes(ring);
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    return free_bytes;
}
