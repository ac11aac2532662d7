#include "format/protobuf.h"

#include <pb_encode.h>

static bool append(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size)
{
    buffer_bytes(stream->state, bytes, size);
    return true;
}

// Writing to it cannot fail.
static pb_ostream_t stream_to(struct buffer *buffer)
{
    return (pb_ostream_t){.callback = append, .state = buffer, .max_size = SIZE_MAX};
}

void protobuf_put_number(struct buffer *message, unsigned field, uint64_t value)
{
    pb_ostream_t stream = stream_to(message);
    pb_encode_tag(&stream, PB_WT_VARINT, field);
    pb_encode_varint(&stream, value);
}

void protobuf_put_fixed64(struct buffer *message, unsigned field, uint64_t value)
{
    pb_ostream_t stream = stream_to(message);
    pb_encode_tag(&stream, PB_WT_64BIT, field);
    pb_encode_fixed64(&stream, &value);
}

void protobuf_put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size)
{
    pb_ostream_t stream = stream_to(message);
    pb_encode_tag(&stream, PB_WT_STRING, field);
    pb_encode_string(&stream, bytes, size);
}

void protobuf_put_part(struct buffer *message, unsigned field, struct buffer *part)
{
    protobuf_put_bytes(message, field, part->items, part->count);
    part->count = 0;
}

void protobuf_put_packed(struct buffer *list, uint64_t value)
{
    pb_ostream_t stream = stream_to(list);
    pb_encode_varint(&stream, value);
}
