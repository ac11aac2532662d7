// Reads Node's V8 from outside. README.md has its frames, and what is checked.
#pragma once

#include "runtime/v8/layout.h"
#include "space/reader.h"

struct reader *v8_open(const struct reader_options *options);
// The same without the binary.
struct reader *v8_open_layout(const struct reader_options *options, const struct v8_layout *layout);
