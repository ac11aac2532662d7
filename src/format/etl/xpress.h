// The plain LZ77 variant of Microsoft's XPRESS compression, as [MS-XCA] specifies it.
#pragma once

#include "base/cursor.h"

enum { XPRESS_SLACK_BYTES = 32 };

// Unpacks until `size` bytes are there or the input ends or is malformed, and returns how many
// there are. `ret` needs room for XPRESS_SLACK_BYTES more.
size_t xpress_unpack(struct cursor packed, uint8_t *ret, size_t size);
