// Adds to the code of Deno's dump. It reads no memory.
#pragma once

#include "space/reader.h"

struct reader *deno_open(const struct reader_options *options);
