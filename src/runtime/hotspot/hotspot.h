// Reads a running HotSpot JVM from outside. README.md tells how.
#pragma once

#include "runtime/hotspot/layout.h"
#include "space/reader.h"

// Both read nothing yet, so the JVM need not have started. NULL if the binary is not HotSpot's, or
// is for another processor than x86-64 and AArch64.
struct reader *hotspot_open(const struct reader_options *options);
struct reader *hotspot_open_library(const struct reader_options *options,
                                    const struct hotspot_library *library);
