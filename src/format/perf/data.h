// perf.data as a source: perf's, simpleperf's and our own recordings.
#pragma once

#include "format/source.h"

extern const struct source_format perf_data_format;
