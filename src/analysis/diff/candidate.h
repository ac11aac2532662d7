// A function of either profile, while its counterpart is looked for.
#pragma once

#include "analysis/diff/diff.h"
#include "base/text.h"

struct candidate {
    const struct function *function;
    uint32_t id, side;
    uint32_t name, library, file; // equal numbers are equal, across both sides
    uint64_t rank;                // in its binary, for namesakes without a source
    struct candidate *partner;
    struct candidate *rivals; // those of the next profile with its name and file, by line
    size_t rival_count;
};

static inline bool is_anonymous(const struct function *function)
{
    return !*function->name || ends_with(function->name, "<anonymous>") ||
           text_equal(function->name, "(anonymous)");
}

// A script's own body, which stays on its first line whatever is added. Node 18 tells no column.
static inline bool is_top_level(const struct function *function)
{
    return function->line == 1 && function->column <= 1 && is_anonymous(function);
}

static inline bool has_place(const struct function *function)
{
    return function->line && !is_top_level(function);
}

static inline int compare_places(const struct candidate *a, const struct candidate *b)
{
    int order = COMPARE(key_of_pair(a->function->line, a->function->column),
                        key_of_pair(b->function->line, b->function->column));
    order = order ? order
                  : compare_text(path_basename(a->function->library),
                                 path_basename(b->function->library));
    return order ? order : COMPARE(a->rank, b->rank);
}

static inline void pair(struct candidate *a, struct candidate *b)
{
    a->partner = b;
    b->partner = a;
}

// Pairs the base's candidates that share their name and file, by how far their neighbours moved.
void pair_namesakes(struct candidate *candidates, size_t count);
