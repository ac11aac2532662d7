// One event of a trace, and the types that payloads are made of.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/string_pool.h"

// Traces are little-endian.
#define ETL_SWAP HOST_IS_BIG_ENDIAN

#define FILETIME_PER_SECOND UINT64_C(10000000)
#define FILETIME_OF_1970 UINT64_C(116444736000000000)

enum { GUID_BYTES = 16 };

// The bytes of a GUID in a trace, from the five groups in which it is written.
#define GUID_OF(a, b, c, d, e)                                                                     \
    {                                                                                              \
        BYTE_(a, 0), BYTE_(a, 1), BYTE_(a, 2), BYTE_(a, 3), BYTE_(b, 0), BYTE_(b, 1), BYTE_(c, 0), \
            BYTE_(c, 1), BYTE_(d, 1), BYTE_(d, 0), BYTE_(e, 5), BYTE_(e, 4), BYTE_(e, 3),          \
            BYTE_(e, 2), BYTE_(e, 1), BYTE_(e, 0)                                                  \
    }
#define BYTE_(value, index) (uint8_t)((uint64_t)(value) >> 8 * (index))

#define KERNEL_EVENT(group, type) ((group) << 8 | (type))

// It points into its buffer, so it is valid only during the call that it is passed to.
struct etl_event {
    const uint8_t *provider; // a GUID; NULL for the kernel's events
    uint16_t id;             // for the kernel, a KERNEL_EVENT; for a classic provider, the type
    uint8_t version, opcode;
    uint8_t pointer_bytes;
    uint16_t cpu;
    uint32_t pid, tid; // of the writer; 0 where the header has none
    uint64_t ticks;
    struct cursor payload;
    struct cursor metadata, provider_traits; // of a TraceLogging event; else empty
};

enum event_outcome { EVENT_READ, EVENT_FOREIGN, EVENT_NONE_LEFT, EVENT_BROKEN };

// Takes the next event from a buffer's content. A foreign one is of a kind that we step over.
enum event_outcome etl_event_read(struct cursor *content, struct etl_event *ret);

static inline bool is_from(const struct etl_event *event, const uint8_t guid[GUID_BYTES])
{
    return event->provider && memcmp(event->provider, guid, GUID_BYTES) == 0;
}

static inline uint64_t take_pointer(struct etl_event *event)
{
    return event->pointer_bytes == 8 ? cursor_u64(&event->payload) : cursor_u32(&event->payload);
}

static inline bool is_kernel_address(uint64_t address, unsigned pointer_bytes)
{
    return address >> (8 * pointer_bytes - 1);
}

// Appends UTF-16 as UTF-8, up to a NUL or the end. Without a NUL, the cursor fails.
void take_wide_text(struct cursor *c, struct buffer *ret);
// A string of UTF-16 that ends in a NUL. The cursor fails if it does not.
NEVER_NULL const char *take_wide_string(struct cursor *c, struct string_pool *strings);
