// What source maps need from the text of a generated script.
#pragma once

#include "source_map/table.h"

// All zeros is an empty one.
struct script_text {
    struct buffer bytes;
    u32_vec segment_offsets; // where in `bytes` each segment of the map starts
};

// The URL in the sourceMappingURL comment that ends the script, or NULL. The caller frees it.
char *script_map_url(struct script_text *text);
bool script_has_byte_order_mark(const struct script_text *text);
void script_locate_segments(struct script_text *text, const struct map_table *table);
void script_text_free(struct script_text *text);

// The original name of the function that the engine calls `name`, and whose parameters start at
// `place`. NULL unless the map names that very identifier.
const char *script_original_name(const struct script_text *text, const struct map_table *table,
                                 const char *name, struct text_place place);
