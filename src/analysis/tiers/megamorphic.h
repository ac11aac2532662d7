// The lines that spend time in megamorphic inline caches: those that have seen so many types that
// they look each one up in a table.
#pragma once

#include "analysis/rows.h"

struct megamorphic_line {
    const char *function;  // that the line is in, even if that was inlined
    const char *signature; // of that function; or NULL
    const char *file;      // or NULL
    uint32_t line;         // or 0
    const char *stub;      // the function that looks up
    struct amount amount;
};

// The samples of one call of one stub.
struct megamorphic_call {
    uint32_t location, stub;
    struct amount amount;
};

struct megamorphic_report {
    const struct profile *profile;
    struct amount all; // also those whose caller is not known
    VEC(struct megamorphic_call) calls;
    VEC(struct megamorphic_line) lines; // heaviest first
    struct string_pool strings;
};

// Borrows the profile, which need not have lines.
void megamorphic_report_init(struct megamorphic_report *report, const struct profile *profile);
void megamorphic_find_lines(struct megamorphic_report *report); // Until then it has none.
void megamorphic_report_free(struct megamorphic_report *report);
