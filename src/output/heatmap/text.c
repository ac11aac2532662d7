#include "output/heatmap/grid.h"
#include "output/heatmap/heatmap.h"
#include "output/text/table.h"

#include <inttypes.h>

enum { MAX_ROWS = 24, MAX_TIME_ROWS = 16, MAX_LOADS = 4, MAX_OTHERS = 3, WIDE_COLUMNS = 110 };

static const struct {
    const char *glyph;
    enum style style;
} levels[] = {{"▁", STYLE_BLUE},  {"▂", STYLE_BLUE},   {"▃", STYLE_CYAN},   {"▄", STYLE_GREEN},
              {"▅", STYLE_GREEN}, {"▆", STYLE_YELLOW}, {"▇", STYLE_YELLOW}, {"█", STYLE_RED}};

static void print_cell(const struct terminal *terminal, const struct heat_grid *grid,
                       const struct grid_cell *cell)
{
    if (!cell->amount.count) {
        terminal_print(terminal, STYLE_DIM, "·");
        return;
    }
    size_t top = COUNT_OF(levels) - 1, level = (size_t)(grid_heat(grid, cell) * (double)top + 0.5);
    terminal_print(terminal, levels[level].style, "%s", levels[level].glyph);
}

// `room` is in columns; 0 is no limit.
static void print_name(const struct terminal *terminal, const char *name, size_t room)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(buffer_free) struct buffer start = {0};
    escape_text(&text, name);
    if (room && text_width(buffer_text(&text)) > room)
        append_start(&start, buffer_text(&text), room);
    terminal_line(terminal, STYLE_PLAIN, "%s", buffer_text(start.count ? &start : &text));
}

static void print_grid(const struct terminal *terminal, const struct heatmap *map,
                       const struct heat_grid *grid)
{
    int digits = snprintf(NULL, 0, "%" PRIx64, vec_last(&grid->rows).address);
    size_t used = (size_t)digits + grid->columns + strlen("+ 0x  100.0%  ");
    size_t room = terminal->columns ? MAX(subtract_saturating(terminal->columns, used), 8) : 0;
    const struct grid_cell *cell = grid->cells;
    vec_each (row, &grid->rows) {
        terminal_print(terminal, STYLE_DIM, "%s 0x%0*" PRIx64 " ", row->follows_gap ? "+" : " ",
                       digits, row->address);
        for (size_t column = 0; column < grid->columns; column++)
            print_cell(terminal, grid, cell++);
        terminal_print(terminal, STYLE_PLAIN, " %5.1f%%  ",
                       percent_of(row->sum.amount.weight, grid->total.weight));
        print_name(terminal, grid_function_name(map, &row->sum), room);
    }
    terminal_line(terminal, STYLE_DIM,
                  "  ▁ is %.3g%% and █ is %.3g%%, on a log scale; + follows addresses without any.",
                  percent_of(grid->least, grid->total.weight),
                  percent_of(grid->most, grid->total.weight));
    terminal_end_line(terminal);
}

static void print_pictures(const struct terminal *terminal, const struct heatmap *map,
                           bool is_exact)
{
    bool is_wide = !terminal->columns || terminal->columns >= WIDE_COLUMNS;
    CLEANUP(heat_grid_free)
    struct heat_grid grid = grid_by_address(map, is_wide ? 64 : 32, is_exact ? SIZE_MAX : MAX_ROWS);
    terminal_line(terminal, STYLE_BOLD, "By address: a cell is %s, a row %s",
                  binary_size_text(grid.row_bytes / grid.columns).text,
                  binary_size_text(grid.row_bytes).text);
    print_grid(terminal, map, &grid);
    if (!map->moments.count)
        return;
    CLEANUP(heat_grid_free)
    struct heat_grid times = grid_by_time(map, is_wide ? 60 : 30, MAX_TIME_ROWS);
    terminal_line(terminal, STYLE_BOLD, "Over time: a cell is %s, a row %s",
                  duration_text((map->end_ns - map->start_ns) / times.columns).text,
                  binary_size_text(times.row_bytes).text);
    print_grid(terminal, map, &times);
}

static void print_sections(const struct terminal *terminal, const struct heatmap *map)
{
    CLEANUP(table_free) struct table table = {0};
    table_column(&table, map->target.process ? "Tier" : "Section", COLUMN_NAME);
    table_columns(&table, COLUMN_NUMBER, "Address", "Size", map->counts_runs ? "Runs" : "Samples",
                  "Share", "Buckets", "Touched");
    vec_each (section, &map->sections) {
        enum style style = section->amount.count ? STYLE_PLAIN : STYLE_DIM;
        table_cell(&table, style, "%s", section->name);
        table_cell(&table, style, "%#.0" PRIx64, section->address);
        table_cell(&table, style, "%s", section->size ? binary_size_text(section->size).text : "");
        table_cell(&table, style, "%s", with_commas(section->amount.count).text);
        table_cell(&table, style, "%.1f%%", percent_of(section->amount.weight, map->total.weight));
        table_cell(&table, style, "%s%s%s", with_commas(section->touched_buckets).text,
                   section->bucket_count ? " of " : "",
                   section->bucket_count ? with_commas(section->bucket_count).text : "");
        if (section->bucket_count)
            table_cell(&table, style, "%.1f%%",
                       percent_of(section->touched_buckets, section->bucket_count));
        else
            table_empty_cell(&table);
    }
    table_print(&table, terminal);
    terminal_end_line(terminal);
}

static void print_working_set(const struct terminal *terminal, const struct heatmap *map)
{
    CLEANUP(table_free) struct table table = {0};
    char headings[HEAT_SHARE_COUNT][8];
    table_column(&table, "Working set", COLUMN_WORD);
    for (size_t i = 0; i < HEAT_SHARE_COUNT; i++) {
        snprintf(headings[i], sizeof headings[i], "%u%%", heat_share_percents[i]);
        table_column(&table, headings[i], COLUMN_NUMBER);
    }
    table_column(&table, "All", COLUMN_NUMBER);
    for (size_t unit = 0; unit < HEAT_UNIT_COUNT; unit++) {
        const struct working_set *set = &map->working_sets[unit];
        table_cell(&table, STYLE_PLAIN, "%ss (%s)", set->unit,
                   binary_size_text(set->unit_bytes).text);
        for (size_t i = 0; i < HEAT_SHARE_COUNT; i++)
            table_cell(&table, STYLE_PLAIN, "%s", with_commas(set->holding[i]).text);
        table_cell(&table, STYLE_PLAIN, "%s", with_commas(set->touched).text);
    }
    table_print(&table, terminal);
}

static void print_summary(const struct terminal *terminal, const struct heatmap *map)
{
    AUTO_FREE char *title = heatmap_title(map);
    terminal_print(terminal, STYLE_BOLD, "%s", title);
    terminal_line(terminal, STYLE_PLAIN, ": %s samples (%.1f%%), in buckets of %s%s",
                  with_commas(map->target.amount.count).text,
                  percent_of(map->target.amount.weight, map->profile->total_weight),
                  binary_size_text(map->bucket_bytes).text,
                  map->counts_runs ? "; counting the runs between branches" : "");
    for (size_t i = 0; i < MIN(map->loads.count, MAX_LOADS); i++) {
        const struct binary_load *load = &map->loads.items[i];
        terminal_line(terminal, STYLE_DIM,
                      "  process %" PRIu32 ": base 0x%" PRIx64 ", size 0x%" PRIx64 ", %" PRIu32
                      " text segment%s",
                      load->pid, load->base, load->size, load->segment_count,
                      load->segment_count == 1 ? "" : "s");
    }
    if (map->loads.count > MAX_LOADS)
        terminal_line(terminal, STYLE_DIM, "  and %zu more", map->loads.count - MAX_LOADS);
}

static void print_other_targets(const struct terminal *terminal, const struct heatmap *map)
{
    AUTO_VEC heat_target_vec targets = {0};
    heat_targets(map->profile, &targets);
    size_t shown = 0;
    vec_each (other, &targets) {
        if (heat_targets_equal(other, &map->target) || shown == MAX_OTHERS)
            continue;
        if (!shown++)
            terminal_end_line(terminal);
        terminal_print(terminal, STYLE_DIM, "%5.1f%% more in --library %s",
                       percent_of(other->amount.weight, map->profile->total_weight),
                       other->process ? "jit" : other->library);
        if (other->process)
            terminal_print(terminal, STYLE_DIM, " --pid %" PRIu32, other->pid);
        terminal_end_line(terminal);
    }
}

void print_heatmap(const struct terminal *terminal, const struct heatmap *map, bool is_exact)
{
    print_summary(terminal, map);
    if (map->total.count) {
        terminal_end_line(terminal);
        print_pictures(terminal, map, is_exact);
        print_sections(terminal, map);
        print_working_set(terminal, map);
    }
    print_other_targets(terminal, map);
}
