#include "output/text/jump_arrows.h"

#include "base/sort.h"

// Cell 0 of a row is next to the instruction, and the lanes run leftwards from there.
enum { LANES = 6, CELLS_IN_ROW = LANES + 1, LONGEST_ARROW = 500 };
enum { UP = 1, DOWN = 2, LEFT = 4, RIGHT = 8, HEAD = 16 };

static uint8_t *cell(const struct jump_arrows *arrows, size_t row, size_t lane)
{
    return &arrows->cells[row * CELLS_IN_ROW + lane];
}

static bool is_lane_free(const struct jump_arrows *arrows, size_t lane, size_t top, size_t bottom)
{
    for (size_t row = top; row <= bottom; row++)
        if (*cell(arrows, row, lane) & (UP | DOWN))
            return false;
    return true;
}

static void draw_end(struct jump_arrows *arrows, size_t row, size_t lane)
{
    *cell(arrows, row, lane) |= RIGHT;
    for (size_t inner = 0; inner < lane; inner++)
        *cell(arrows, row, inner) |= LEFT | RIGHT;
}

static void draw_arrow(struct jump_arrows *arrows, size_t from, size_t to)
{
    size_t top = MIN(from, to), bottom = MAX(from, to), lane = 1;
    while (lane <= LANES && !is_lane_free(arrows, lane, top, bottom))
        lane++;
    if (lane > LANES)
        return;
    for (size_t row = top; row <= bottom; row++)
        *cell(arrows, row, lane) |= (row > top ? UP : 0) | (row < bottom ? DOWN : 0);
    draw_end(arrows, from, lane);
    draw_end(arrows, to, lane);
    *cell(arrows, to, 0) |= HEAD;
    arrows->lanes_used = MAX(arrows->lanes_used, lane);
}

void jump_arrows_init(struct jump_arrows *arrows, const struct compilation *compilation,
                      const bool *is_shown)
{
    const struct annotated_instruction *rows = compilation->instructions.items;
    *arrows =
        (struct jump_arrows){compilation, xcalloc(compilation->instructions.count, CELLS_IN_ROW)};
    AUTO_VEC VEC(struct sort_entry) jumps = {0};
    for (uint32_t from = 0; from < compilation->instructions.count; from++) {
        uint32_t to = rows[from].jump_to, length = MAX(from, to) - MIN(from, to);
        if (to != NO_ID && is_shown[from] && is_shown[to] && length && length <= LONGEST_ARROW)
            vec_push(&jumps, (struct sort_entry){length, from});
    }
    sort_by_key(jumps.items, jumps.count);
    vec_each (jump, &jumps)
        draw_arrow(arrows, jump->id, rows[jump->id].jump_to);
}

void jump_arrows_free(struct jump_arrows *arrows)
{
    free(arrows->cells);
}

const char *arrows_at(const struct jump_arrows *arrows, size_t row, struct buffer *text)
{
    static const char *const glyphs[HEAD] = {
        [0] = " ",
        [UP | DOWN] = "│",
        [LEFT | RIGHT] = "─",
        [DOWN | RIGHT] = "┌",
        [UP | RIGHT] = "└",
        [DOWN | LEFT | RIGHT] = "┬",
        [UP | LEFT | RIGHT] = "┴",
        [UP | DOWN | LEFT | RIGHT] = "┼",
    };
    text->count = 0;
    for (size_t lane = arrows->lanes_used; lane > 0; lane--)
        buffer_append(text, glyphs[*cell(arrows, row, lane)]);
    uint8_t end = *cell(arrows, row, 0);
    uint32_t to = arrows->compilation->instructions.items[row].jump_to;
    if (end & HEAD)
        buffer_append(text, "→");
    else if (!end && to != NO_ID)
        buffer_append(text, to > row ? "↓" : "↑");
    else
        buffer_append(text, glyphs[end]);
    return buffer_text(text);
}

const char *arrows_above(const struct jump_arrows *arrows, size_t row, struct buffer *text)
{
    text->count = 0;
    for (size_t lane = arrows->lanes_used; lane > 0; lane--)
        buffer_append(text, *cell(arrows, row, lane) & UP ? "│" : " ");
    buffer_append(text, " ");
    return buffer_text(text);
}
