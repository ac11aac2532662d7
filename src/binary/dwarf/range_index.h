// Address ranges that may nest, each with a value. All zeros is an empty index.
#pragma once

#include "base/vec.h"

struct indexed_range {
    uint64_t start, end;
    uint32_t value;
    uint32_t enclosing; // an earlier range that reaches past this one's start
};

typedef VEC(struct indexed_range) range_index; // ascending once finished

void range_index_add(range_index *index, uint64_t start, uint64_t end, uint32_t value);
// Call it after adding and before asking.
void range_index_finish(range_index *index);
// Of the ranges that hold the address, the one that starts last, and of those the one added last.
// NO_ID if there is none.
uint32_t range_index_find(const range_index *index, uint64_t address);
// The position of the first that starts after the address.
size_t range_index_first_after(const range_index *index, uint64_t address);
