// Bounds-checked reading of bytes. The first read past the end sets `failed`, which sticks: later
// reads give zero or NULL. Check it before trusting the values, and in every loop condition.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct cursor {
    const uint8_t *data;
    size_t pos, end; // pos <= end
    bool swap;       // the bytes are in the other byte order than the host's
    bool failed;
};

// Unaligned loads, for bytes whose bounds are already checked.
static inline uint16_t load_u16(const void *bytes, bool swap)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t load_u32(const void *bytes, bool swap)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t load_u64(const void *bytes, bool swap)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap64(value) : value;
}

static inline struct cursor cursor_over(const void *data, size_t size, bool swap)
{
    return (struct cursor){.data = data ? data : "", .end = size, .swap = swap};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return c->failed ? 0 : c->end - c->pos;
}

static inline const uint8_t *cursor_take(struct cursor *c, uint64_t size)
{
    if (c->failed || size > c->end - c->pos) {
        c->failed = true;
        return NULL;
    }
    c->pos += size;
    return c->data + (c->pos - size);
}

// Safe for any count: the product cannot wrap.
static inline const uint8_t *cursor_take_array(struct cursor *c, uint64_t count, size_t item_size)
{
    uint64_t size;
    return cursor_take(c, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

// A cursor over the next `size` bytes; failed if they are not there.
static inline struct cursor cursor_slice(struct cursor *c, uint64_t size)
{
    const uint8_t *bytes = cursor_take(c, size);
    struct cursor slice = cursor_over(bytes, bytes ? size : 0, c->swap);
    slice.failed = !bytes;
    return slice;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    const uint8_t *bytes = cursor_take(c, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    const uint8_t *bytes = cursor_take(c, 2);
    return bytes ? load_u16(bytes, c->swap) : 0;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    const uint8_t *bytes = cursor_take(c, 4);
    return bytes ? load_u32(bytes, c->swap) : 0;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    const uint8_t *bytes = cursor_take(c, 8);
    return bytes ? load_u64(bytes, c->swap) : 0;
}

// Unsigned LEB128.
static inline uint64_t cursor_varint(struct cursor *c)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    c->failed = true;
    return 0;
}

// A NUL-terminated string, in place. "" on failure.
static inline const char *cursor_string(struct cursor *c)
{
    const char *text = (const char *)c->data + c->pos;
    size_t length = strnlen(text, cursor_left(c));
    return cursor_take(c, length + 1) ? text : "";
}
