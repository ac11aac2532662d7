// The interpreted functions that a reader has met in one process. Each is later stored as code: a
// range of made-up addresses, one for each position. One thread at a time.
#pragma once

#include "event/code.h"

struct heap_functions;

// The line of the positions from `position` up to the next entry's. Line 0: none.
struct heap_line {
    uint32_t position, line;
};

struct heap_function {
    struct function_name name; // final: no grammar is applied
    enum tier tier;
    const char *tier_word; // a literal, or NULL
    uint32_t size;         // how many positions: bytecodes, lines or whatever suits; at least 1
    const struct heap_line *lines; // by position
    uint32_t line_count;
};

struct heap_functions *heap_functions_create(void);
void heap_functions_destroy(struct heap_functions *functions); // Accepts NULL.

// Copies the function, and returns its id; an equal one gets the same id. That costs a hash of all
// of it, so a reader keeps its own cache, from what it sees in memory to the id.
uint32_t heap_functions_add(struct heap_functions *functions, const struct heap_function *function);
// Lives as long as the table.
const struct heap_function *heap_functions_at(const struct heap_functions *functions, uint32_t id);
