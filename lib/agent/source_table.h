// The lines and inlined calls of one compiled method, from HotSpot's inline record.
#pragma once

#include "java_method.h"
#include "jitsight/jit.h"

// Starts as all zeros but for `jvmti`. It owns the strings that its lines and calls point to.
struct source_table {
    jvmtiEnv *jvmti;
    struct java_method *methods;
    struct jitsight_inline *inlines;
    struct jitsight_line *lines;
    size_t method_count, inline_count, line_count;
};

// Reads each method once. NULL if it cannot be read. Valid until the next call; its strings, until
// the table is freed.
const struct java_method *source_table_method(struct source_table *table, jmethodID id);
// Sets the lines and inlines of `code` from the `compile_info` of its load event, where it can.
void source_table_describe(struct source_table *table, const void *compile_info,
                           struct jitsight_code *code);
void source_table_free(struct source_table *table);
