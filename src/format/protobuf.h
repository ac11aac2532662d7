// Fields of protocol buffers, through nanopb. Messages are written and read field by field, so
// neither needs a tree of the whole, nor generated code.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void protobuf_put_number(struct buffer *message, unsigned field, uint64_t value); // As a varint.
void protobuf_put_fixed64(struct buffer *message, unsigned field, uint64_t value);
void protobuf_put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size);
// A message or a packed list. Empties `part`.
void protobuf_put_part(struct buffer *message, unsigned field, struct buffer *part);
void protobuf_put_packed(struct buffer *list, uint64_t value); // As a varint.

struct protobuf_field {
    uint32_t number;
    bool has_bytes;      // it is a string, a message or a packed list
    uint64_t value;      // of a varint; else 0
    struct cursor bytes; // within the message's own data, so that positions stay the file's
};

// False at the end of the message, which is marked as failed if the field is damaged or cut.
bool protobuf_next(struct cursor *message, struct protobuf_field *ret);
// Appends the varints of a repeated field, packed or not. False if they are damaged.
bool protobuf_numbers(const struct protobuf_field *field, u64_vec *ret);
