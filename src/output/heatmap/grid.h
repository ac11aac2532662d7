// A heatmap laid out as a picture: rows of addresses, of which those without samples are left out.
#pragma once

#include "analysis/heatmap/heatmap.h"
#include "output/terminal.h"

struct grid_cell {
    struct amount amount;
    const struct heat_bucket *hottest; // NULL in an empty cell
};

struct grid_row {
    uint64_t address;
    bool follows_gap;
    struct grid_cell sum;
};

struct heat_grid {
    bool is_over_time; // columns are equal parts of the time, not of the row's addresses
    size_t columns;
    uint64_t row_bytes;
    VEC(struct grid_row) rows;
    struct grid_cell *cells; // row by row
    struct amount total;
    uint64_t least, most; // the weights at the ends of the scale
};

// Rows double their size until there are at most `max_rows`.
struct heat_grid grid_by_address(const struct heatmap *map, size_t columns, size_t max_rows);
// `columns` divides HEAT_TIME_SLOTS.
struct heat_grid grid_by_time(const struct heatmap *map, size_t columns, size_t max_rows);
void heat_grid_free(struct heat_grid *grid);

// From 0 for the least weight to 1 for the hottest cell, on a logarithmic scale.
double grid_heat(const struct heat_grid *grid, const struct grid_cell *cell);
const char *grid_function_name(const struct heatmap *map, const struct grid_cell *cell);

struct number_text binary_size_text(uint64_t bytes); // "64 B", "4 KiB", "1.5 MiB"
const char *heat_unit(const struct heatmap *map);    // what its counts count
// Such as "/usr/bin/node" or "JIT code of process 812". The caller frees it.
char *heatmap_title(const struct heatmap *map);
