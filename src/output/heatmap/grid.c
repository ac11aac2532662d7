#include "output/heatmap/grid.h"

#include <inttypes.h>
#include <math.h>

static size_t count_rows(const struct heatmap *map, uint64_t row_bytes)
{
    size_t rows = 0;
    vec_each (bucket, &map->buckets)
        rows += !rows || bucket[-1].address / row_bytes != bucket->address / row_bytes;
    return rows;
}

// Returns the row of each bucket.
static uint32_t *place_rows(struct heat_grid *grid, const struct heatmap *map, size_t max_rows)
{
    while (count_rows(map, grid->row_bytes) > max_rows && grid->row_bytes <= UINT64_MAX / 2)
        grid->row_bytes *= 2;
    vec_reserve(&grid->rows, 1);
    uint32_t *row_of = xcalloc(map->buckets.count, sizeof *row_of);
    for (size_t i = 0; i < map->buckets.count; i++) {
        uint64_t address = map->buckets.items[i].address / grid->row_bytes * grid->row_bytes;
        uint64_t step = grid->rows.count ? address - vec_last(&grid->rows).address : 0;
        if (!grid->rows.count || step)
            vec_push(&grid->rows, (struct grid_row){address, step > grid->row_bytes});
        row_of[i] = (uint32_t)grid->rows.count - 1;
    }
    grid->cells = xcalloc(grid->rows.count * grid->columns, sizeof *grid->cells);
    return row_of;
}

static void add_to_cell(struct grid_cell *cell, const struct heat_bucket *bucket,
                        struct amount amount)
{
    amount_join(&cell->amount, amount);
    if (!cell->hottest || bucket->amount.weight > cell->hottest->amount.weight)
        cell->hottest = bucket;
}

static void add(struct heat_grid *grid, size_t row, size_t column, const struct heat_bucket *bucket,
                struct amount amount)
{
    struct grid_cell *cell = &grid->cells[row * grid->columns + column];
    add_to_cell(cell, bucket, amount);
    add_to_cell(&grid->rows.items[row].sum, bucket, amount);
    amount_join(&grid->total, amount);
    grid->most = MAX(grid->most, cell->amount.weight);
}

// The scale starts at an average sample, or lower if a cell is lighter.
static void find_least(struct heat_grid *grid)
{
    grid->least = grid->total.weight / MAX(grid->total.count, 1);
    for (size_t i = 0; i < grid->rows.count * grid->columns; i++)
        if (grid->cells[i].amount.count)
            grid->least = MIN(grid->least, grid->cells[i].amount.weight);
    grid->least = MAX(grid->least, 1);
}

struct heat_grid grid_by_address(const struct heatmap *map, size_t columns, size_t max_rows)
{
    struct heat_grid grid = {.columns = columns, .row_bytes = map->bucket_bytes * columns};
    AUTO_FREE uint32_t *row_of = place_rows(&grid, map, max_rows);
    for (size_t i = 0; i < map->buckets.count; i++) {
        const struct heat_bucket *bucket = &map->buckets.items[i];
        add(&grid, row_of[i], bucket->address % grid.row_bytes / (grid.row_bytes / columns), bucket,
            bucket->amount);
    }
    find_least(&grid);
    return grid;
}

struct heat_grid grid_by_time(const struct heatmap *map, size_t columns, size_t max_rows)
{
    struct heat_grid grid = {
        .is_over_time = true, .columns = columns, .row_bytes = map->bucket_bytes};
    AUTO_FREE uint32_t *row_of = place_rows(&grid, map, max_rows);
    vec_each (moment, &map->moments)
        add(&grid, row_of[moment->bucket], moment->slot * columns / HEAT_TIME_SLOTS,
            &map->buckets.items[moment->bucket], moment->amount);
    find_least(&grid);
    return grid;
}

void heat_grid_free(struct heat_grid *grid)
{
    vec_free(&grid->rows);
    free(grid->cells);
}

double grid_heat(const struct heat_grid *grid, const struct grid_cell *cell)
{
    double least = (double)grid->least, range = log((double)grid->most / least);
    return range > 0 ? log((double)MAX(cell->amount.weight, grid->least) / least) / range : 1;
}

const char *grid_function_name(const struct heatmap *map, const struct grid_cell *cell)
{
    return cell->hottest ? heat_function(map->profile, cell->hottest->hottest)->name : "";
}

struct number_text binary_size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && bytes >> (10 * (unit + 1)))
        unit++;
    uint64_t scale = UINT64_C(1) << (10 * unit);
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", bytes % scale != 0,
             (double)bytes / (double)scale, units[unit]);
    return result;
}

const char *heat_unit(const struct heatmap *map)
{
    return map->counts_runs ? "runs" : "samples";
}

char *heatmap_title(const struct heatmap *map)
{
    return map->target.process ? xasprintf("JIT code of process %" PRIu32, map->target.pid)
                               : xstrdup(map->target.library);
}
