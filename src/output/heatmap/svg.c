#include "base/text.h"
#include "output/heatmap/grid.h"
#include "output/heatmap/heatmap.h"
#include "output/xml.h"

#include <inttypes.h>

// In pixels.
enum {
    WIDTH = 1240,
    MARGIN = 24,
    GRID_X = 150,
    GRID_WIDTH = 768,
    ROW_HEIGHT = 13,
    GAP_HEIGHT = 5,
    LINE_HEIGHT = 19,
    BAR_WIDTH = 120,
};

enum { COLUMNS = 64, TIME_COLUMNS = 120, MAX_ROWS = 48, MAX_TIME_ROWS = 32, TICKS = 4 };
enum { NAME_CHARACTERS = 36, TITLE_CHARACTERS = 110, SECTION_CHARACTERS = 18 };

#define STYLE_SHEET                                                                                \
    "text{font:12px 'DejaVu Sans',Verdana,sans-serif;fill:#1f2328}"                                \
    ".title{font-size:18px;font-weight:bold}.heading{font-size:14px;font-weight:bold}"             \
    ".note,.label{fill:#656d76}.number,.label,.address{text-anchor:end}"                           \
    ".address,.name{font:11px 'DejaVu Sans Mono',monospace}.address{fill:#656d76}"                 \
    ".tick{font-size:11px;fill:#656d76;text-anchor:middle}.empty{fill:#eef1f4}"                    \
    "rect{shape-rendering:crispEdges}"

// The body is built first, since the height comes before it.
struct drawing {
    const struct heatmap *map;
    struct buffer body;
    int y;
};

// The whole of a shortened name shows when it is pointed at.
static void put_name(struct drawing *drawing, int x, const char *class, const char *name,
                     size_t max_characters)
{
    buffer_format(&drawing->body, "<text x='%d' y='%d' class='%s'>", x, drawing->y, class);
    // Of a qualified name, the last parts say most.
    const char *shown = name, *end = name + strlen(name), *arguments = name + strcspn(name, "<");
    for (const char *colons; (size_t)(end - shown) >= max_characters && shown < arguments &&
                             (colons = memmem(shown, (size_t)(arguments - shown), "::", 2));)
        shown = colons + 2;
    buffer_append(&drawing->body, shown == name ? "" : "…");
    put_xml(&drawing->body, shown, max_characters - (shown != name));
    if (strlen(name) >= max_characters) {
        buffer_append(&drawing->body, "<title>");
        put_xml(&drawing->body, name, SIZE_MAX);
        buffer_append(&drawing->body, "</title>");
    }
    buffer_append(&drawing->body, "</text>\n");
}

PRINTF_LIKE(4, 5)
static void put_text(struct drawing *drawing, int x, const char *class, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);
    put_name(drawing, x, class, buffer_text(&text), SIZE_MAX);
}

// From yellow to dark purple. It darkens all the way, so it reads in grey too.
static unsigned colour_of(double heat)
{
    static const uint8_t stops[][3] = {{0xfd, 0xd8, 0x78},
                                       {0xf9, 0x9b, 0x3c},
                                       {0xe3, 0x4f, 0x33},
                                       {0xa3, 0x1a, 0x4b},
                                       {0x45, 0x0a, 0x52}};
    size_t last = COUNT_OF(stops) - 1;
    double position = heat * (double)last;
    size_t low = MIN((size_t)position, last - 1);
    unsigned colour = 0;
    for (size_t i = 0; i < 3; i++)
        colour = colour << 8 | (unsigned)(stops[low][i] + (position - (double)low) *
                                                              (stops[low + 1][i] - stops[low][i]));
    return colour;
}

// Leaves the element open. Its bottom is at the line of text.
static void begin_box(struct drawing *drawing, double x, double width)
{
    buffer_format(&drawing->body, "<rect x='%.1f' y='%d' width='%.1f' height='%d'", x,
                  drawing->y - ROW_HEIGHT + 3, width, ROW_HEIGHT - 1);
}

static void put_cell(struct drawing *drawing, const struct heat_grid *grid, size_t row,
                     size_t column)
{
    const struct grid_cell *cell = &grid->cells[row * grid->columns + column];
    if (!cell->amount.count)
        return;
    double width = (double)GRID_WIDTH / (double)grid->columns;
    uint64_t offset = grid->is_over_time ? 0 : grid->row_bytes / grid->columns * column;
    begin_box(drawing, GRID_X + width * (double)column, grid->is_over_time ? width : width - 1);
    buffer_format(&drawing->body, " fill='#%06x'><title>0x%" PRIx64 ": %s (%.2f%%) ",
                  colour_of(grid_heat(grid, cell)), grid->rows.items[row].address + offset,
                  with_commas(cell->amount.count).text,
                  percent_of(cell->amount.weight, grid->total.weight));
    put_xml(&drawing->body, grid_function_name(drawing->map, cell), 4 * NAME_CHARACTERS);
    buffer_append(&drawing->body, "</title></rect>\n");
}

static void put_legend(struct drawing *drawing, const struct heat_grid *grid)
{
    enum { STEPS = 24, STEP_WIDTH = 5, X = GRID_X + GRID_WIDTH - STEPS * STEP_WIDTH };
    put_text(drawing, X - 6, "label", "%.3g%%", percent_of(grid->least, grid->total.weight));
    for (int i = 0; i < STEPS; i++) {
        begin_box(drawing, X + i * STEP_WIDTH, STEP_WIDTH);
        buffer_format(&drawing->body, " fill='#%06x'/>", colour_of((double)i / (STEPS - 1)));
    }
    put_text(drawing, GRID_X + GRID_WIDTH + 6, "note", "%.3g%% in a cell (log scale)",
             percent_of(grid->most, grid->total.weight));
}

static void put_axis(struct drawing *drawing, const struct heat_grid *grid)
{
    const struct heatmap *map = drawing->map;
    for (uint64_t tick = 0; tick <= TICKS; tick++) {
        int x = GRID_X + GRID_WIDTH / TICKS * (int)tick;
        uint64_t time_ns = map->start_ns - map->profile->tables.start_ns +
                           (map->end_ns - map->start_ns) / TICKS * tick;
        if (grid->is_over_time)
            put_text(drawing, x, "tick", "%s", time_ns ? duration_text(time_ns).text : "0");
        else
            put_text(drawing, x, "tick", "+%s",
                     binary_size_text(grid->row_bytes / TICKS * tick).text);
    }
}

static void put_grid(struct drawing *drawing, const struct heat_grid *grid)
{
    drawing->y += 2 * LINE_HEIGHT;
    put_text(drawing, MARGIN, "heading", grid->is_over_time ? "Over time" : "By address");
    put_text(drawing, GRID_X, "note", "a %s is %s; wider gaps stand for addresses without samples",
             grid->is_over_time ? "row" : "cell",
             binary_size_text(grid->row_bytes / (grid->is_over_time ? 1 : grid->columns)).text);
    put_legend(drawing, grid);
    drawing->y += LINE_HEIGHT + 4;
    put_axis(drawing, grid);
    drawing->y += 3;
    for (size_t i = 0; i < grid->rows.count; i++) {
        const struct grid_row *row = &grid->rows.items[i];
        drawing->y += ROW_HEIGHT + (row->follows_gap ? GAP_HEIGHT : 0);
        put_text(drawing, GRID_X - 6, "address", "0x%" PRIx64, row->address);
        begin_box(drawing, GRID_X, GRID_WIDTH);
        buffer_append(&drawing->body, " class='empty'/>\n");
        for (size_t column = 0; column < grid->columns; column++)
            put_cell(drawing, grid, i, column);
        put_text(drawing, GRID_X + GRID_WIDTH + 46, "address", "%.1f%%",
                 percent_of(row->sum.amount.weight, grid->total.weight));
        put_name(drawing, GRID_X + GRID_WIDTH + 54, "name",
                 grid_function_name(drawing->map, &row->sum), NAME_CHARACTERS);
    }
}

static void put_bar(struct drawing *drawing, int x, uint64_t part, uint64_t whole)
{
    begin_box(drawing, x, BAR_WIDTH);
    buffer_append(&drawing->body, " class='empty'/>");
    begin_box(drawing, x, percent_of(MIN(part, whole), whole) / 100 * BAR_WIDTH);
    buffer_append(&drawing->body, " fill='#4a6f9c'/>\n");
    put_text(drawing, x + BAR_WIDTH + 50, "number", "%.1f%%", percent_of(part, whole));
}

static void put_sections(struct drawing *drawing)
{
    enum { SIZE_X = 230, SHARE_X = 250, TOUCHED_X = 445, BUCKETS_X = 628 };
    const struct heatmap *map = drawing->map;
    put_text(drawing, MARGIN, "heading", map->target.process ? "Tiers" : "Sections");
    put_text(drawing, SIZE_X, "label", "size");
    put_text(drawing, SHARE_X, "note", "share of %s", heat_unit(map));
    put_text(drawing, TOUCHED_X, "note", "buckets of %s touched",
             binary_size_text(map->bucket_bytes).text);
    vec_each (section, &map->sections) {
        drawing->y += LINE_HEIGHT;
        put_name(drawing, MARGIN, "name", section->name, SECTION_CHARACTERS);
        put_bar(drawing, SHARE_X, section->amount.weight, map->total.weight);
        if (!section->bucket_count) {
            put_text(drawing, TOUCHED_X, "note", "%s", with_commas(section->touched_buckets).text);
            continue;
        }
        put_text(drawing, SIZE_X, "number", "%s", binary_size_text(section->size).text);
        put_bar(drawing, TOUCHED_X, section->touched_buckets, section->bucket_count);
        put_text(drawing, BUCKETS_X, "note", "%s of %s", with_commas(section->touched_buckets).text,
                 with_commas(section->bucket_count).text);
    }
}

static void put_working_set(struct drawing *drawing)
{
    enum { X = 810, FIRST_X = 1020, STEP = 62 };
    put_text(drawing, X, "heading", "Working set");
    for (int i = 0; i < HEAT_SHARE_COUNT; i++)
        put_text(drawing, FIRST_X + STEP * i, "label", "%u%%", heat_share_percents[i]);
    put_text(drawing, FIRST_X + STEP * HEAT_SHARE_COUNT, "label", "all");
    for (size_t unit = 0; unit < HEAT_UNIT_COUNT; unit++) {
        const struct working_set *set = &drawing->map->working_sets[unit];
        drawing->y += LINE_HEIGHT;
        put_text(drawing, X, "word", "%ss (%s)", set->unit, binary_size_text(set->unit_bytes).text);
        for (int i = 0; i <= HEAT_SHARE_COUNT; i++)
            put_text(drawing, FIRST_X + STEP * i, "number", "%s",
                     with_commas(i < HEAT_SHARE_COUNT ? set->holding[i] : set->touched).text);
    }
}

static void put_heading(struct drawing *drawing)
{
    const struct heatmap *map = drawing->map;
    AUTO_FREE char *title = heatmap_title(map);
    put_name(drawing, MARGIN, "title", title, TITLE_CHARACTERS);
    drawing->y += LINE_HEIGHT + 2;
    put_text(drawing, MARGIN, "note", "%s of %s samples (%.1f%%)%s",
             with_commas(map->target.amount.count).text,
             with_commas(map->profile->sample_count).text,
             percent_of(map->target.amount.weight, map->profile->total_weight),
             map->counts_runs ? "; counting the runs between branches" : "");
}

static void put_results(struct drawing *drawing, bool is_exact)
{
    const struct heatmap *map = drawing->map;
    CLEANUP(heat_grid_free)
    struct heat_grid grid = grid_by_address(map, COLUMNS, is_exact ? SIZE_MAX : MAX_ROWS);
    put_grid(drawing, &grid);
    if (map->moments.count) {
        CLEANUP(heat_grid_free)
        struct heat_grid times = grid_by_time(map, TIME_COLUMNS, MAX_TIME_ROWS);
        put_grid(drawing, &times);
    }
    int top = drawing->y += 2 * LINE_HEIGHT;
    put_working_set(drawing);
    int bottom = drawing->y;
    drawing->y = top;
    put_sections(drawing);
    drawing->y = MAX(drawing->y, bottom);
}

void write_heatmap_svg(FILE *out, const struct heatmap *map, bool is_exact)
{
    struct drawing drawing = {.map = map, .y = MARGIN + 12};
    put_heading(&drawing);
    if (map->total.count)
        put_results(&drawing, is_exact);
    int height = drawing.y + MARGIN;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'>\n"
            "<style>" STYLE_SHEET "</style>\n<rect width='100%%' height='100%%' fill='#fff'/>\n"
            "%s</svg>\n",
            WIDTH, height, WIDTH, height, buffer_text(&drawing.body));
    buffer_free(&drawing.body);
}
