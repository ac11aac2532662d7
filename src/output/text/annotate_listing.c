#include "base/text.h"
#include "output/text/annotate.h"
#include "output/text/jump_arrows.h"

#include <inttypes.h>

enum { CONTEXT_ROWS = 3, SHORTEST_FOLD = 4, LONGEST_UNFOLDED = 32, TEXT_COLUMNS = 34 };

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

struct listing {
    const struct terminal *terminal;
    const struct annotation_view *view;
    const struct compilation *compilation;
    struct jump_arrows arrows;
    int count_width, address_width;
    bool has_called, has_host;
    struct buffer gutter;
};

static bool *choose_rows(const struct compilation *compilation, bool shows_all)
{
    size_t count = compilation->instructions.count;
    bool *is_shown = xcalloc(count, sizeof *is_shown);
    for (size_t i = 0; i < count; i++) {
        const struct annotated_instruction *row = &compilation->instructions.items[i];
        if (shows_all || count <= LONGEST_UNFOLDED || heat_total(row->heat).count)
            for (size_t near = subtract_saturating(i, CONTEXT_ROWS);
                 near < MIN(count, i + CONTEXT_ROWS + 1); near++)
                is_shown[near] = true;
    }
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && !is_shown[end])
            end++;
        if (end - first < SHORTEST_FOLD)
            memset(is_shown + first, true, end - first);
    }
    return is_shown;
}

static void print_counts(const struct listing *listing, enum style style, const char *percent,
                         const char *self, const char *called, const char *host)
{
    int width = listing->count_width;
    terminal_print(listing->terminal, style, "%7s  %*s  ", percent, width, self);
    if (listing->has_called)
        terminal_print(listing->terminal, style, "%*s  ", width, called);
    if (listing->has_host)
        terminal_print(listing->terminal, STYLE_DIM, "%*s  ", width, host);
}

// The start of a line that is no instruction.
static void print_margin(struct listing *listing, size_t row)
{
    print_counts(listing, STYLE_PLAIN, "", "", "", "");
    terminal_print(listing->terminal, STYLE_DIM, "%*s  %s ", listing->address_width, "",
                   arrows_above(&listing->arrows, row, &listing->gutter));
}

static void print_source(struct listing *listing, size_t index)
{
    const struct annotated_instruction *row = &listing->compilation->instructions.items[index];
    const char *text = source_line(listing->view->sources, row->file, row->line);
    print_margin(listing, index);
    terminal_print(listing->terminal, STYLE_CYAN, "%s:%" PRIu32,
                   row->file ? path_basename(row->file) : "?", row->line);
    if (row->inlined)
        terminal_print(listing->terminal, STYLE_DIM, " (in %s)", row->inlined);
    if (text && *text)
        terminal_print(listing->terminal, STYLE_CYAN, "  %s", text);
    terminal_end_line(listing->terminal);
}

static void print_fold(struct listing *listing, size_t first, size_t end)
{
    size_t instructions = 0, data_bytes = 0;
    for (size_t i = first; i < end; i++) {
        const struct annotated_instruction *row = &listing->compilation->instructions.items[i];
        instructions += !row->is_data;
        data_bytes += row->is_data ? row->size : 0;
    }
    print_margin(listing, first);
    terminal_print(listing->terminal, STYLE_DIM, "… %s cold instruction%s",
                   with_commas(instructions).text, instructions == 1 ? "" : "s");
    if (data_bytes)
        terminal_print(listing->terminal, STYLE_DIM, ", %s of data", size_text(data_bytes).text);
    terminal_end_line(listing->terminal);
}

static struct number_text count_text(uint64_t count)
{
    return count ? with_commas(count) : (struct number_text){""};
}

static void print_remarks(const struct listing *listing, const struct annotated_instruction *row)
{
    const struct terminal *terminal = listing->terminal;
    const struct profile *profile = listing->view->annotation->profile;
    int padding = (int)subtract_saturating(TEXT_COLUMNS, row->text ? strlen(row->text) : 0);
    if (row->target)
        terminal_print(terminal, STYLE_BLUE, "%*s ; %s", padding, "", row->target);
    else if (row->sampled_callee != NO_ID)
        terminal_print(terminal, STYLE_BLUE, "%*s ; %s %s", padding, "",
                       row->flow == FLOW_CALL || !row->text ? "seen in" : "interrupted by",
                       profile->functions.items[row->sampled_callee].name);
    if (row->off_boundary)
        terminal_print(terminal, STYLE_YELLOW, "  ! %s off boundary",
                       with_commas(row->off_boundary).text);
}

enum style style_of_heat(double percent)
{
    return percent >= HOT_PERCENT ? STYLE_RED : percent >= WARM_PERCENT ? STYLE_GREEN : STYLE_PLAIN;
}

static void print_row(struct listing *listing, size_t index)
{
    const struct terminal *terminal = listing->terminal;
    const struct annotated_instruction *row = &listing->compilation->instructions.items[index];
    struct amount amount = heat_total(row->heat);
    double percent = percent_of(amount.weight, heat_total(listing->view->annotation->heat).weight);
    enum style style = style_of_heat(percent);
    struct number_text share = {""};
    if (amount.count)
        snprintf(share.text, sizeof share.text, "%.2f%%", percent);
    print_counts(listing, style, share.text, count_text(row->heat.self.count).text,
                 count_text(row->heat.called.count).text, count_text(row->host_samples).text);
    terminal_print(terminal, STYLE_DIM, "%*" PRIx64 "  %s ", listing->address_width, row->address,
                   arrows_at(&listing->arrows, index, &listing->gutter));
    if (row->text)
        terminal_print(terminal, row->is_data ? STYLE_DIM : style, "%s", row->text);
    else if (listing->compilation->address)
        terminal_print(terminal, style, "+0x%" PRIx64,
                       row->address - listing->compilation->address);
    print_remarks(listing, row);
    terminal_end_line(terminal);
}

static void measure_columns(struct listing *listing)
{
    const struct compilation *compilation = listing->compilation;
    uint64_t largest = heat_total(compilation->heat).count, last_address = 0;
    vec_each (row, &compilation->instructions) {
        listing->has_host |= row->host_samples > 0;
        largest = MAX(largest, row->host_samples);
        last_address = MAX(last_address, row->address);
    }
    listing->has_called = compilation->heat.called.count > 0;
    listing->count_width = (int)MAX(strlen("Called"), strlen(with_commas(largest).text));
    int digits = snprintf(NULL, 0, "%" PRIx64, last_address);
    listing->address_width = MAX((int)strlen("Address"), digits);
}

static bool same_position(const struct annotated_instruction *a,
                          const struct annotated_instruction *b)
{
    return a->line == b->line && a->file == b->file && a->inlined == b->inlined;
}

void print_listing(const struct terminal *terminal, const struct annotation_view *view,
                   const struct compilation *compilation)
{
    const struct annotated_instruction *rows = compilation->instructions.items;
    size_t count = compilation->instructions.count;
    AUTO_FREE bool *is_shown =
        choose_rows(compilation, view->shows_all || compilation->missing_code);
    struct listing listing = {terminal, view, compilation};
    jump_arrows_init(&listing.arrows, compilation, is_shown);
    measure_columns(&listing);
    print_counts(&listing, STYLE_BOLD, "Percent", "Self", "Called", "Host");
    terminal_line(terminal, STYLE_BOLD, "%*s", listing.address_width, "Address");
    for (size_t i = 0, end = 1; i < count; i = end++) {
        if (!is_shown[i]) {
            while (end < count && !is_shown[end])
                end++;
            print_fold(&listing, i, end);
            continue;
        }
        if (rows[i].line && (!i || !is_shown[i - 1] || !same_position(&rows[i - 1], &rows[i])))
            print_source(&listing, i);
        print_row(&listing, i);
    }
    jump_arrows_free(&listing.arrows);
    buffer_free(&listing.gutter);
}
