// OTLP over HTTP, with binary protocol buffers.
#include "output/export/formats.h"
#include "push/protocol.h"

#include <pb_decode.h>

enum { RESPONSE_PARTIAL_SUCCESS = 1 };
// A partial success has these, and a failure's google.rpc.Status has its code and message so too.
enum { OUTCOME_NUMBER = 1, OUTCOME_MESSAGE };

// Leaves the stream at the field's value.
static bool find_field(pb_istream_t *stream, uint32_t field, pb_wire_type_t wanted)
{
    pb_wire_type_t type;
    uint32_t tag;
    for (bool is_end; pb_decode_tag(stream, &type, &tag, &is_end);) {
        if (tag == field && type == wanted)
            return true;
        if (!pb_skip_field(stream, type))
            break;
    }
    return false;
}

static bool find_part(pb_istream_t message, uint32_t field, pb_istream_t *ret)
{
    return find_field(&message, field, PB_WT_STRING) && pb_make_string_substream(&message, ret);
}

static bool read_answer(const struct http_answer *answer, struct buffer *ret_message)
{
    pb_istream_t outcome = pb_istream_from_buffer(answer->body.items, answer->body.count), text;
    if (is_success(answer->status) && !find_part(outcome, RESPONSE_PARTIAL_SUCCESS, &outcome))
        return false;
    if (find_part(outcome, OUTCOME_MESSAGE, &text))
        for (pb_byte_t byte; text.bytes_left && pb_read(&text, &byte, 1);)
            buffer_u8(ret_message, byte);
    uint64_t rejected;
    return is_success(answer->status) && find_field(&outcome, OUTCOME_NUMBER, PB_WT_VARINT) &&
           pb_decode_varint(&outcome, &rejected) && rejected;
}

const struct protocol otlp_protocol = {
    .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
    .retried = {429, 502, 503, 504}, // the specification forbids any other
    .write_body = write_labelled_otlp,
    .read_answer = read_answer,
};
