// One decoded source map (ECMA-426). Lines and columns count from 0, columns in UTF-16 units.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct text_place {
    uint32_t line, column;
};

// Generated text from `generated` up to the next segment, or to the end of the line.
struct map_segment {
    struct text_place generated, original;
    uint32_t source, name; // indexes, or NO_ID
};

// All zeros is an empty one.
struct map_table {
    VEC(struct map_segment) segments; // by generated place
    VEC(const char *) sources;        // a source may be NULL
    VEC(const char *) names;
};

// `directory` is where relative sources start. Strings go in the pool. The table is to be freed
// after a failure too.
bool map_table_parse(struct buffer *json, const char *directory, struct string_pool *strings,
                     struct map_table *ret, struct error *err);
void map_table_free(struct map_table *table);

// The segment that holds the place, or NULL.
const struct map_segment *map_table_find(const struct map_table *table, struct text_place place);
// A segment of the line, if all of them come from one original line. Else NULL.
const struct map_segment *map_table_find_line(const struct map_table *table, uint32_t line);
