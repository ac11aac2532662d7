// HotSpot's compressed numbers, in line tables, scopes and lists of fields.
#pragma once

#include "base/cursor.h"

// Up to five bytes, the least significant first. A byte below 192 is the last, and each weighs 64
// times the one before. From Java 20 on no byte is zero, so each counts one less.
static inline uint32_t cursor_unsigned5(struct cursor *c, unsigned version)
{
    enum { FIRST_HIGH_BYTE = 192, MAX_BYTES = 5 };
    uint32_t excluded = version >= 20, sum = 0;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = cursor_u8(c);
        c->failed |= byte < excluded;
        sum += (byte - excluded) << 6 * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return c->failed ? 0 : sum;
}

// The lowest bit is the sign. The result is in two's complement.
static inline uint32_t cursor_signed5(struct cursor *c, unsigned version)
{
    uint32_t value = cursor_unsigned5(c, version);
    return value >> 1 ^ -(value & 1);
}
