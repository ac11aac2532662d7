#include "base/buffer.h"

#include <stdio.h>

void buffer_bytes(struct buffer *buffer, const void *data, size_t size)
{
    vec_append(buffer, data, size);
}

void buffer_zeros(struct buffer *buffer, size_t size)
{
    vec_reserve(buffer, size);
    memset(buffer->items + buffer->count, 0, size);
    buffer->count += size;
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
    vec_push(buffer, value);
}

void buffer_u16(struct buffer *buffer, uint16_t value)
{
    buffer_bytes(buffer, &value, sizeof value);
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
    buffer_bytes(buffer, &value, sizeof value);
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
    buffer_bytes(buffer, &value, sizeof value);
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)value);
}

void buffer_string(struct buffer *buffer, const char *text)
{
    if (text)
        buffer_append(buffer, text);
    buffer_u8(buffer, 0);
}

void buffer_append(struct buffer *buffer, const char *text)
{
    buffer_bytes(buffer, text, strlen(text));
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t needed = 128;;) {
        vec_reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->count;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf((char *)buffer->items + buffer->count, room, format, copy);
        va_end(copy);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->count += (size_t)length;
            return;
        }
        needed = (size_t)length + 1;
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    buffer_format_rest(buffer, format);
}

const char *buffer_text(struct buffer *buffer)
{
    vec_reserve(buffer, 1);
    buffer->items[buffer->count] = '\0';
    return (const char *)buffer->items;
}

void buffer_free(struct buffer *buffer)
{
    vec_free(buffer);
}
