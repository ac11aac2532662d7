#include "format/protobuf.h"

#include <pb_decode.h>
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

static pb_istream_t stream_from(const struct cursor *c)
{
    return pb_istream_from_buffer(c->data + c->pos, cursor_left(c));
}

bool protobuf_next(struct cursor *message, struct protobuf_field *ret)
{
    if (!cursor_left(message))
        return false;
    *ret = (struct protobuf_field){.bytes = cursor_over(NULL, 0, false)};
    pb_istream_t stream = stream_from(message);
    pb_wire_type_t type;
    uint32_t size = 0;
    bool is_at_end, ok = pb_decode_tag(&stream, &type, &ret->number, &is_at_end) && ret->number;
    ret->has_bytes = ok && type == PB_WT_STRING;
    if (ret->has_bytes)
        ok = pb_decode_varint32(&stream, &size) && pb_read(&stream, NULL, size);
    else if (ok)
        ok = type == PB_WT_VARINT ? pb_decode_varint(&stream, &ret->value)
                                  : pb_skip_field(&stream, type);
    message->failed = !ok;
    if (ok)
        message->pos = message->end - stream.bytes_left;
    if (ok && ret->has_bytes)
        ret->bytes = (struct cursor){message->data, message->pos - size, message->pos};
    return ok;
}

bool protobuf_numbers(const struct protobuf_field *field, u64_vec *ret)
{
    if (!field->has_bytes)
        vec_push(ret, field->value);
    for (pb_istream_t stream = stream_from(&field->bytes); stream.bytes_left;) {
        uint64_t value;
        if (!pb_decode_varint(&stream, &value))
            return false;
        vec_push(ret, value);
    }
    return true;
}
