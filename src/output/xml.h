// Untrusted text in an SVG.
#pragma once

#include "base/buffer.h"

// Appends it as the content of an element. What is past `max_characters` becomes one more, "…".
void put_xml(struct buffer *out, const char *text, size_t max_characters);
