// Lays records out in the host's byte order, without alignment. An encoder counts all that it is
// given and stores what fits, so a first pass with no room measures a record.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct encoder {
    uint8_t *data;
    uint64_t capacity, size;
};

static inline void set_bytes(struct encoder *out, uint64_t offset, const void *bytes, size_t size)
{
    if (size && offset <= out->capacity && size <= out->capacity - offset)
        memcpy(out->data + offset, bytes, size);
}

static inline void put_bytes(struct encoder *out, const void *bytes, size_t size)
{
    set_bytes(out, out->size, bytes, size);
    out->size += size;
}

static inline void put_u32(struct encoder *out, uint32_t value)
{
    put_bytes(out, &value, sizeof value);
}

static inline void put_u64(struct encoder *out, uint64_t value)
{
    put_bytes(out, &value, sizeof value);
}

// With its NUL. NULL is the empty string.
static inline void put_string(struct encoder *out, const char *text)
{
    put_bytes(out, text ? text : "", text ? strlen(text) + 1 : 1);
}
