#include "base/sort.h"
#include "base/text.h"
#include "output/text/annotate.h"
#include "output/text/table.h"
#include "runtime/runtimes.h"
#include "space/reader.h"

#include <inttypes.h>

enum { HOTTEST_LINES = 5, MOST_HEADINGS = 20 };

#define LIGHTEST_LISTED_PERCENT 1.0

static void print_function(const struct terminal *terminal, const struct annotation *annotation)
{
    const struct profile *profile = annotation->profile;
    const struct function *function = &profile->functions.items[annotation->function];
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *source = function_source(function, &text);
    terminal_print(terminal, STYLE_BOLD, "%s%s", function->name,
                   function->is_ambiguous ? AMBIGUOUS_MARK : "");
    if (source)
        terminal_print(terminal, STYLE_PLAIN, "  %s", source);
    terminal_line(terminal, STYLE_DIM, "  %s", function->library);

    struct heat heat = annotation->heat;
    terminal_print(terminal, STYLE_PLAIN, "%s sample%s in its code (%.1f%% of all)",
                   with_commas(heat.self.count).text, heat.self.count == 1 ? "" : "s",
                   percent_of(heat.self.weight, profile->total_weight));
    if (heat.called.count)
        terminal_print(terminal, STYLE_PLAIN, ", %s in what it calls (%.1f%%)",
                       with_commas(heat.called.count).text,
                       percent_of(heat.called.weight, profile->total_weight));
    terminal_end_line(terminal);
}

static void print_hottest_lines(const struct terminal *terminal, const struct annotation_view *view)
{
    const struct annotation *annotation = view->annotation;
    size_t count = annotation->lines.count;
    if (!count)
        return;
    AUTO_FREE struct sort_entry *order =
        sorted_ids(i, count, ~heat_total(annotation->lines.items[i].heat).weight);

    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Percent", "Samples");
    table_column(&table, "Hottest lines", COLUMN_PATH);
    table_column(&table, "Source", COLUMN_NAME);
    bool has_file = false, has_text = false;
    for (size_t i = 0; i < count && (view->shows_all || i < HOTTEST_LINES); i++) {
        const struct annotated_line *line = &annotation->lines.items[order[i].id];
        const char *text = source_line(view->sources, line->file, line->line);
        has_file |= line->file && !is_builtin_file(line->file);
        has_text |= text != NULL;
        struct amount amount = heat_total(line->heat);
        table_cell(&table, STYLE_PLAIN, "%.2f%%",
                   percent_of(amount.weight, heat_total(annotation->heat).weight));
        table_cell(&table, STYLE_PLAIN, "%s", with_commas(amount.count).text);
        table_cell(&table, STYLE_CYAN, "%s:%" PRIu32, line->file ? path_basename(line->file) : "?",
                   line->line);
        table_cell(&table, STYLE_PLAIN, "%s", text ? text : "");
    }
    terminal_end_line(terminal);
    table_print(&table, terminal);
    if (has_file && !has_text)
        terminal_line(terminal, STYLE_DIM,
                      "The source was not found; --source DIR says where it is.");
}

static void print_heading(const struct terminal *terminal, const struct annotation *annotation,
                          const struct compilation *compilation)
{
    const struct profile *profile = annotation->profile;
    struct amount amount = heat_total(compilation->heat);
    terminal_print(terminal, style_of_tier(compilation->tier), "%s", tier_name(compilation->tier));
    if (compilation->tier_word)
        terminal_print(terminal, style_of_tier(compilation->tier), " (%s)", compilation->tier_word);
    if (compilation->is_inlined)
        terminal_print(terminal, STYLE_BOLD, ", inlined into %s",
                       profile->functions.items[compilation->host].name);
    if (compilation->size && !is_made_up_address(compilation->address))
        terminal_print(terminal, STYLE_PLAIN, ", %s bytes at 0x%" PRIx64,
                       with_commas(compilation->size).text, compilation->address);
    if (compilation->code != NO_ID)
        terminal_print(terminal, STYLE_PLAIN, " in process %" PRIu32,
                       process_pid(space_code(profile->replay.space, compilation->code).process));
    terminal_line(terminal, STYLE_PLAIN, ": %s sample%s, %.1f%%", with_commas(amount.count).text,
                  amount.count == 1 ? "" : "s",
                  percent_of(amount.weight, heat_total(annotation->heat).weight));
}

static void print_compilation(const struct terminal *terminal, const struct annotation_view *view,
                              const struct compilation *compilation)
{
    print_heading(terminal, view->annotation, compilation);
    if (is_made_up_address(compilation->address)) {
        print_source_listing(terminal, view, compilation);
        return;
    }
    if (compilation->missing_code) {
        terminal_line(terminal, STYLE_YELLOW, "No disassembly: %s.", compilation->missing_code);
    } else if (compilation->tier == TIER_INTERPRETER && compilation->code != NO_ID &&
               compilation->heat.called.count > compilation->heat.self.count) {
        terminal_line(terminal, STYLE_DIM,
                      "This code enters the interpreter; `jitsight bytecodes` looks inside.");
    }
    print_listing(terminal, view, compilation);
}

static bool deserves_listing(const struct annotation_view *view, size_t index)
{
    const struct annotation *annotation = view->annotation;
    struct heat heat = annotation->compilations.items[index].heat;
    return view->shows_all || !index ||
           percent_of(heat_total(heat).weight, heat_total(annotation->heat).weight) >=
               LIGHTEST_LISTED_PERCENT;
}

void print_annotation(const struct terminal *terminal, const struct annotation_view *view)
{
    const struct annotation *annotation = view->annotation;
    size_t count = annotation->compilations.count, listed = 0;
    terminal_end_line(terminal);
    print_function(terminal, annotation);
    print_hottest_lines(terminal, view);
    for (; listed < count && deserves_listing(view, listed); listed++) {
        terminal_end_line(terminal);
        print_compilation(terminal, view, &annotation->compilations.items[listed]);
    }
    terminal_end_line(terminal);
    for (size_t i = listed; i < MIN(count, listed + MOST_HEADINGS); i++)
        print_heading(terminal, annotation, &annotation->compilations.items[i]);
    if (listed < count)
        terminal_line(terminal, STYLE_DIM, "--all lists the code of %s lighter compilation%s too.",
                      with_commas(count - listed).text, count - listed == 1 ? "" : "s");
    const char *skid = skid_note(annotation->profile);
    if (skid &&
        vec_find(compilation, &annotation->compilations, !is_made_up_address(compilation->address)))
        terminal_line(terminal, STYLE_PLAIN, "%s", skid);
}

void print_candidates(const struct terminal *terminal, const struct profile *profile,
                      const candidate_vec *candidates, size_t limit)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Pick", "Self", "Total");
    table_column(&table, "Function", COLUMN_NAME);
    table_columns(&table, COLUMN_PATH, "Source", "Library");
    for (size_t i = 0; i < MIN(candidates->count, limit); i++) {
        const struct hot_function *candidate = &candidates->items[i];
        const struct function *function = &profile->functions.items[candidate->function];
        const char *source = function_source(function, &text);
        table_cell(&table, STYLE_BOLD, "%zu", i + 1);
        table_cell(&table, STYLE_PLAIN, "%s", with_commas(candidate->self.count).text);
        table_cell(&table, STYLE_PLAIN, "%s", with_commas(candidate->total.count).text);
        // A native signature tells overloads and clones apart.
        table_cell(&table, STYLE_PLAIN, "%s%s",
                   function->symbol && function->signature ? function->signature : function->name,
                   function->is_ambiguous ? AMBIGUOUS_MARK : "");
        table_cell(&table, STYLE_DIM, "%s",
                   source && (function->file || !function->symbol) ? source : "");
        table_cell(&table, STYLE_DIM, "%s", path_basename(function->library));
    }
    table_print(&table, terminal);
    if (candidates->count > limit)
        terminal_line(terminal, STYLE_DIM, "%s more; --all shows them.",
                      with_commas(candidates->count - limit).text);
}
