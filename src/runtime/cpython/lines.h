// The line table of a code object, in any of its three encodings.
#pragma once

#include "base/cursor.h"
#include "runtime/heap_functions.h"

struct cpython_lines {
    VEC(struct heap_line) entries; // positions count code units, of two bytes
    uint32_t first_column;         // where the code on the first line starts, from 1; 0 if unknown
};

// Replaces what `ret` held. False if the table is malformed.
bool cpython_decode_lines(uint32_t version, struct cursor table, uint32_t first_line,
                          struct cpython_lines *ret);
