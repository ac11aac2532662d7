// An interpreted function has no instructions to show, so its source carries the samples.
#include "base/text.h"
#include "output/text/annotate.h"
#include "output/text/table.h"

#include <inttypes.h>

enum { CONTEXT_LINES = 3, LONGEST_UNFOLDED_GAP = 12 };

typedef VEC(struct annotated_line) line_vec;

static void add_amount(struct amount *sum, struct amount amount)
{
    sum->count += amount.count;
    sum->weight = add_saturating(sum->weight, amount.weight);
}

static int by_line(const void *left, const void *right)
{
    return COMPARE(((const struct annotated_line *)left)->line,
                   ((const struct annotated_line *)right)->line);
}

// Those with samples, in order. Line 0 gathers the places that have none.
static line_vec sampled_lines(const struct compilation *compilation)
{
    line_vec lines = {0};
    vec_each (row, &compilation->instructions)
        vec_push(&lines, (struct annotated_line){row->file, row->line, row->heat});
    vec_sort(&lines, by_line);
    size_t kept = 0;
    vec_each (line, &lines) {
        if (!kept || lines.items[kept - 1].line != line->line) {
            lines.items[kept++] = *line;
            continue;
        }
        add_amount(&lines.items[kept - 1].heat.self, line->heat.self);
        add_amount(&lines.items[kept - 1].heat.called, line->heat.called);
    }
    lines.count = kept;
    return lines;
}

static void print_line(const struct terminal *terminal, const struct annotation_view *view,
                       struct annotated_line line)
{
    const char *text = source_line(view->sources, line.file, line.line);
    struct amount amount = heat_total(line.heat);
    if (!text && !amount.count)
        return;
    double percent = percent_of(amount.weight, heat_total(view->annotation->heat).weight);
    enum style style = style_of_heat(percent);
    if (amount.count)
        terminal_print(terminal, style, "%6.2f%%  %7s  %7s", percent,
                       line.heat.self.count ? with_commas(line.heat.self.count).text : "",
                       line.heat.called.count ? with_commas(line.heat.called.count).text : "");
    else
        terminal_print(terminal, STYLE_PLAIN, "%25s", "");
    if (line.line)
        terminal_print(terminal, STYLE_DIM, "  %5" PRIu32, line.line);
    if (text && *text)
        terminal_print(terminal, style, "  %*s%s",
                       (int)source_indent(view->sources, line.file, line.line), "", text);
    terminal_end_line(terminal);
}

// Prints the lines without samples in [first, end).
static void print_gap(const struct terminal *terminal, const struct annotation_view *view,
                      const char *file, uint32_t first, uint32_t end)
{
    if (first >= end || !source_line(view->sources, file, end - 1))
        return;
    bool folds = !view->shows_all && end - first > LONGEST_UNFOLDED_GAP;
    for (uint32_t line = first; line < end; line++) {
        if (folds && line == first + CONTEXT_LINES) {
            terminal_line(terminal, STYLE_DIM, "%32s  … %s cold lines", "",
                          with_commas(end - CONTEXT_LINES - line).text);
            line = end - CONTEXT_LINES;
        }
        print_line(terminal, view, (struct annotated_line){.file = file, .line = line});
    }
}

void print_source_listing(const struct terminal *terminal, const struct annotation_view *view,
                          const struct compilation *compilation)
{
    const struct annotation *annotation = view->annotation;
    AUTO_VEC line_vec lines = sampled_lines(compilation);
    terminal_line(terminal, STYLE_BOLD, "Percent     Self   Called   Line");
    uint32_t next = annotation->profile->functions.items[annotation->function].line;
    vec_each (line, &lines) {
        if (next)
            print_gap(terminal, view, line->file, next, line->line);
        print_line(terminal, view, *line);
        next = line->line ? line->line + 1 : next;
    }
}
