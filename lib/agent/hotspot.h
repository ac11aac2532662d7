// What JVMTI does not tell: the tier of a compiled method. HotSpot exports a description of its own
// structures for debuggers, which leads to it.
#pragma once

#include "jitsight/jit.h"

#include <jni.h>

// Offsets, unless said otherwise. Read-only once found, so any thread may use it.
struct hotspot {
    const char *const *code_heaps; // where the pointer to the array is; NULL for another JVM
    size_t array_length, array_items;
    size_t heap_memory, heap_segment_map, heap_segment_shift;
    size_t space_low, space_high;
    size_t block_header_bytes;
    size_t code_start;
    bool is_code_start_relative;
    size_t level, level_bytes;
    const bool *uses_jvmci; // or NULL
};

struct hotspot hotspot_find(JavaVM *vm);
// Sets the tier of a method whose load event is being handled, if it can be known for sure.
void hotspot_set_tier(const struct hotspot *hotspot, struct jitsight_code *code);
