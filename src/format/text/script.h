// The text that `perf script` prints, in any layout of its -F fields.
#pragma once

#include "format/source.h"

extern const struct source_format perf_script_format;
