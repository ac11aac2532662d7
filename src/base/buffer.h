// Bytes or text being built. All zeros is an empty buffer. Numbers go in host byte order.
#pragma once

#include "base/vec.h"

#include <stdarg.h>

// Shaped like a VEC, so the vec_ macros work on it.
struct buffer {
    uint8_t *items;
    size_t count, capacity;
};

void buffer_bytes(struct buffer *buffer, const void *data, size_t size);
void buffer_zeros(struct buffer *buffer, size_t size);
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u16(struct buffer *buffer, uint16_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
void buffer_varint(struct buffer *buffer, uint64_t value);   // Unsigned LEB128.
void buffer_string(struct buffer *buffer, const char *text); // With its NUL; NULL is "".
void buffer_append(struct buffer *buffer, const char *text); // Without its NUL.
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
// In a function with `...` after `format`: appends what its caller gave.
#define buffer_format_rest(buffer, format)                                                         \
    do {                                                                                           \
        va_list rest_;                                                                             \
        va_start(rest_, format);                                                                   \
        buffer_vformat(buffer, format, rest_);                                                     \
        va_end(rest_);                                                                             \
    } while (0)
// The content, terminated. Valid until the buffer changes.
NEVER_NULL const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
