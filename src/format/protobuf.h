// Fields of protocol buffers, through nanopb. Messages are written and read field by field, so
// neither needs a tree of the whole, nor generated code.
#pragma once

#include "base/buffer.h"

void protobuf_put_number(struct buffer *message, unsigned field, uint64_t value); // As a varint.
void protobuf_put_fixed64(struct buffer *message, unsigned field, uint64_t value);
void protobuf_put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size);
// A message or a packed list. Empties `part`.
void protobuf_put_part(struct buffer *message, unsigned field, struct buffer *part);
void protobuf_put_packed(struct buffer *list, uint64_t value); // As a varint.
