// Aligned columns of text. All zeros is an empty table.
#pragma once

#include "base/arena.h"
#include "output/terminal.h"

enum column_kind {
    COLUMN_NUMBER, // aligned right
    COLUMN_WORD,
    COLUMN_NAME, // shortened at its end to fit
    COLUMN_PATH, // shortened at its start
};

struct table {
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    struct arena texts;
    struct buffer next_text, raw_text; // of the cell that is being made
    bool favours_names;                // over paths, where not all fits
};

// All columns come first; then cells, row by row. A column whose cells are all empty is left out.
void table_column(struct table *table, const char *heading, enum column_kind kind);
#define table_columns(table, kind, ...)                                                            \
    for (const char *const *heading_ = (const char *const[]){__VA_ARGS__, NULL}; *heading_;        \
         heading_++)                                                                               \
    table_column(table, *heading_, kind)
void table_cell(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
#define table_empty_cell(table) table_cell(table, STYLE_PLAIN, "%s", "")
void table_count_cell(struct table *table, uint64_t count); // Empty for 0.
// Starts the next cell with the branches of a tree.
void table_indent(struct table *table, const char *branches);
void table_print(struct table *table, const struct terminal *terminal);
void table_free(struct table *table);

// Says how many of `count` rows --limit left out, if any.
void print_more_rows(const struct terminal *terminal, size_t count, size_t limit);
