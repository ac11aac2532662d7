// The data that follows the viewer's page, which viewer/data.js reads. A block is a script element
// that is never run: a zlib stream in base 64, so nothing from a profile is ever parsed as HTML.
// It holds either JSON or one column of a table, as unsigned LEB128 numbers.
#pragma once

#include "base/buffer.h"
#include "output/json.h"

// All zeros is an empty one.
struct column {
    struct buffer bytes;
    size_t count;
};

void column_add(struct column *column, uint64_t value);
// Writes each column as the block TABLE.NAME, and frees it. `names` ends with NULL.
void write_columns(FILE *out, const char *table, const char *const *names, struct column *columns);

// An object that is built through `json`. It must not move meanwhile.
struct json_block {
    struct json json;
    char *text;
    size_t size;
};

void json_block_begin(struct json_block *block);
void json_block_write(struct json_block *block, FILE *out, const char *name); // And frees it.
