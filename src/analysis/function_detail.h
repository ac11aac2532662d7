// One function: the lines that it was at, and who called it. Under recursion, the innermost call's
// line counts, and the nearest caller that is another function.
#pragma once

#include "analysis/rows.h"

struct detail_row {
    uint32_t frame;            // an example of the line, or of the caller
    struct amount self, total; // of the function
};

typedef VEC(struct detail_row) detail_row_vec; // by their totals, heaviest first

struct function_detail {
    struct amount self, total;
    detail_row_vec lines, callers;
};

void function_detail_init(struct function_detail *detail, const struct profile *profile,
                          uint32_t function);
void function_detail_free(struct function_detail *detail);
