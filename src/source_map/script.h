// A generated script with its source map.
#pragma once

#include "source_map/table.h"

struct script {
    struct buffer bytes;
    struct map_table table;
    u32_vec segment_offsets; // where in `bytes` each segment of the map starts
    // A byte order mark is stripped from an ES module, but counts as a column in CommonJS.
    bool counts_byte_order_mark;
};

// The URL in the sourceMappingURL comment that ends the script, or NULL. The caller frees it.
char *script_map_url(struct script *script);
bool script_has_byte_order_mark(const struct script *script);
void script_locate_segments(struct script *script);

// The original name of the function that the engine calls `name`, and whose parameters start at
// `place`. NULL unless the map names that very identifier.
const char *script_original_name(const struct script *script, const char *name,
                                 struct text_place place);
