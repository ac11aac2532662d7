#include "format/etl/xpress.h"

#include "base/memory.h"

enum { MIN_MATCH_BYTES = 3, FLAG_COUNT = 32, WORD_BYTES = 8 };

// A length spills from the match into a nibble, then into a byte, then into a u16 or a u32.
// Two matches share the byte that holds their nibbles; `spare` keeps its second half, or is -1.
static uint64_t take_length(struct cursor *c, uint16_t match, int *spare)
{
    uint64_t length = match & 7;
    if (length < 7)
        return length;
    int nibbles = *spare < 0 ? cursor_u8(c) : *spare;
    *spare = *spare < 0 ? nibbles >> 4 : -1;
    length += nibbles & 15;
    if ((nibbles & 15) < 15)
        return length;
    uint8_t byte = cursor_u8(c);
    if (byte < 255)
        return length + byte;
    length = cursor_u16(c);
    return length ? length : cursor_u32(c);
}

// May write two words past the end.
static void repeat(uint8_t *to, size_t distance, size_t length)
{
    const uint8_t *from = to - distance;
    if (distance < WORD_BYTES) {
        for (size_t i = 0; i < length; i++)
            to[i] = from[i];
        return;
    }
    for (size_t i = 0; i < length; i += 2 * WORD_BYTES) {
        memcpy(to + i, from + i, WORD_BYTES);
        memcpy(to + i + WORD_BYTES, from + i + WORD_BYTES, WORD_BYTES);
    }
}

// stream = (flags:u32 (literal:u8 | match:u16 length){32})*; the flags go from the top bit down
size_t xpress_unpack(struct cursor packed, uint8_t *ret, size_t size)
{
    const uint64_t exhausted = UINT64_C(1) << 63;
    uint64_t flags = exhausted; // at the top, followed by one set bit
    size_t done = 0;
    for (int spare = -1; done < size && cursor_left(&packed);) {
        if (flags == exhausted)
            flags = (uint64_t)cursor_u32(&packed) << FLAG_COUNT | exhausted >> FLAG_COUNT;
        size_t left = cursor_left(&packed);
        size_t literals = MIN((size_t)__builtin_clzll(flags), MIN(size - done, left));
        if (left >= FLAG_COUNT) // a copy of fixed size is faster
            memcpy(ret + done, packed.data + packed.pos, FLAG_COUNT);
        else
            memcpy(ret + done, packed.data + packed.pos, literals);
        packed.pos += literals;
        done += literals;
        flags <<= literals;
        if (flags == exhausted || done == size)
            continue;

        flags <<= 1;
        uint16_t match = cursor_u16(&packed);
        size_t distance = (size_t)(match >> 3) + 1;
        uint64_t length = take_length(&packed, match, &spare) + MIN_MATCH_BYTES;
        if (packed.failed || distance > done || length > size - done)
            break;
        repeat(ret + done, distance, length);
        done += length;
    }
    return done;
}
