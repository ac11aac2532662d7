#include "output/text/tiers.h"

#include "output/text/function_cells.h"
#include "output/text/report.h"

// As a function climbs them, and then the others.
static const enum tier tiers_in_order[TIER_COUNT] = {
    TIER_INTERPRETER,   TIER_BASELINE,       TIER_MID,    TIER_OPTIMIZED,
    TIER_WASM_BASELINE, TIER_WASM_OPTIMIZED, TIER_REGEXP, TIER_JIT,
    TIER_STUB,          TIER_NATIVE,         TIER_KERNEL};

// Nearly every function loses a few samples so while its new code takes over.
#define MIN_TOLD_FALL_PERCENT 0.2

static void print_title(const struct terminal *terminal, const char *title)
{
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_BOLD, "%s", title);
}

static void print_rows(const struct terminal *terminal, struct table *table, size_t count,
                       size_t limit)
{
    table_print(table, terminal);
    if (!count)
        terminal_line(terminal, STYLE_DIM, "None.");
    print_more_rows(terminal, count, limit);
}

static void add_slice_cells(struct table *table, const struct tier_slice *slice)
{
    table_cell(table, STYLE_PLAIN, "%s", with_commas(slice->all.count).text);
    for (size_t rank = 0; rank < TIER_COUNT; rank++) {
        enum tier tier = tiers_in_order[rank];
        if (slice->tiers[tier].count)
            table_cell(table, style_of_tier(tier), "%.1f%%",
                       percent_of(slice->tiers[tier].weight, slice->all.weight));
        else
            table_empty_cell(table);
    }
}

static void print_timeline(const struct terminal *terminal, const struct tier_report *report)
{
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "From", "Samples");
    for (size_t i = 0; i < TIER_COUNT; i++)
        table_column(&table, tier_name(tiers_in_order[i]), COLUMN_NUMBER);
    vec_each (slice, &report->slices) {
        table_cell(&table, STYLE_PLAIN, "%s",
                   slice->from_ns ? duration_text(slice->from_ns).text : "0");
        add_slice_cells(&table, slice);
    }
    table_cell(&table, STYLE_BOLD, "All");
    add_slice_cells(&table, &report->whole);
    print_title(terminal, "Time by tier");
    table_print(&table, terminal);
}

static void add_cost_columns(struct table *table, const char *heading)
{
    table_columns(table, COLUMN_NUMBER, heading, "Samples");
    add_function_columns(table);
}

static void add_cost_cells(struct table *table, const struct tier_report *report,
                           const struct id_map *clashes, const struct tier_history *history,
                           struct amount cost)
{
    table_cell(table, STYLE_PLAIN, "%.1f%%", percent_of(cost.weight, report->whole.all.weight));
    table_cell(table, STYLE_PLAIN, "%s", with_commas(cost.count).text);
    add_function_cells(table, clashes, &report->profile->functions.items[history->function]);
}

static void add_tier_cell(struct table *table, const struct tier_history *history, enum tier tier)
{
    const char *word = history->stays[tier].word;
    table_cell(table, style_of_tier(tier), "%s%s%s%s", tier_name(tier), word ? " (" : "",
               word ? word : "", word ? ")" : "");
}

// One row for each tier that it reached; only the first names it.
static void add_history_rows(struct table *table, const struct tier_report *report,
                             const struct id_map *clashes, const struct tier_history *history)
{
    enum { COST_CELLS = 4 };
    bool is_first = true;
    for (size_t rank = 0; rank < TIER_COUNT; rank++) {
        enum tier tier = tiers_in_order[rank];
        const struct tier_stay *stay = &history->stays[tier];
        if (stay->reached_ns == NEVER)
            continue;
        if (is_first)
            add_cost_cells(table, report, clashes, history, history->amount);
        for (size_t i = 0; !is_first && i < COST_CELLS; i++)
            table_empty_cell(table);
        is_first = false;
        add_tier_cell(table, history, tier);
        table_cell(table, STYLE_PLAIN, "%s",
                   report->slices.count ? duration_text(stay->reached_ns).text : "");
        table_count_cell(table, stay->compilations);
        table_cell(table, STYLE_PLAIN, "%.1f%%",
                   percent_of(stay->amount.weight, history->amount.weight));
    }
}

static void print_histories(const struct terminal *terminal, const struct tier_report *report,
                            const struct id_map *clashes, size_t limit)
{
    CLEANUP(table_free) struct table table = {0};
    add_cost_columns(&table, "Share");
    table_column(&table, "Tier", COLUMN_WORD);
    table_columns(&table, COLUMN_NUMBER, "Reached", "Compiled", "Its time");
    for (size_t i = 0; i < MIN(report->functions.count, limit); i++)
        add_history_rows(&table, report, clashes, &report->functions.items[i]);
    print_title(terminal, "Functions");
    print_rows(terminal, &table, report->functions.count, limit);
}

static void print_never_optimized(const struct terminal *terminal, const struct tier_report *report,
                                  const struct id_map *clashes, size_t limit)
{
    CLEANUP(table_free) struct table table = {0};
    add_cost_columns(&table, "Share");
    table_column(&table, "Highest tier", COLUMN_WORD);
    for (size_t i = 0; i < MIN(report->never_optimized.count, limit); i++) {
        const struct tier_history *history =
            &report->functions.items[report->never_optimized.items[i]];
        add_cost_cells(&table, report, clashes, history, history->amount);
        add_tier_cell(&table, history, history->best);
    }
    print_title(terminal, "Hot, but never optimised");
    print_rows(terminal, &table, report->never_optimized.count, limit);
}

static uint32_t optimizations_of(const struct tier_history *history)
{
    return history->stays[TIER_MID].compilations + history->stays[TIER_OPTIMIZED].compilations +
           history->stays[TIER_WASM_OPTIMIZED].compilations;
}

static void print_falls(const struct terminal *terminal, const struct tier_report *report,
                        const struct id_map *clashes, size_t limit)
{
    CLEANUP(table_free) struct table table = {0};
    add_cost_columns(&table, "Cost");
    table_columns(&table, COLUMN_NUMBER, "Falls", "Optimised");
    size_t count = 0;
    vec_each (id, &report->fell_back) {
        const struct tier_history *history = &report->functions.items[*id];
        if (limit != SIZE_MAX &&
            percent_of(history->fallen.weight, report->whole.all.weight) < MIN_TOLD_FALL_PERCENT)
            break;
        if (count++ >= limit)
            continue;
        add_cost_cells(&table, report, clashes, history, history->fallen);
        table_count_cell(&table, history->falls);
        table_count_cell(&table, optimizations_of(history));
    }
    print_title(terminal, "Fell back after being optimised");
    if (!count && report->fell_back.count)
        terminal_line(terminal, STYLE_DIM, "None that cost much; --limit 0 shows all.");
    else
        print_rows(terminal, &table, count, limit);
}

void print_tier_report(const struct terminal *terminal, const struct tier_report *report,
                       size_t limit)
{
    print_timeline(terminal, report);
    CLEANUP(id_map_free) struct id_map clashes = find_path_clashes(report->profile);
    bool has_levels = false;
    vec_each (history, &report->functions)
        has_levels |= tier_level(history->best) > 0;
    if (report->functions.count)
        print_histories(terminal, report, &clashes, limit);
    if (!has_levels) {
        terminal_end_line(terminal);
        terminal_line(terminal, STYLE_DIM, "%s",
                      report->functions.count ? "This runtime does not tell its tiers."
                                              : "No sample is in named JIT code.");
        return;
    }
    print_never_optimized(terminal, report, &clashes, limit);
    if (report->slices.count)
        print_falls(terminal, report, &clashes, limit);
}

static void json_amount(struct json *json, struct amount amount, struct amount whole)
{
    json_unsigned(json, "samples", amount.count);
    json_real(json, "percent", percent_of(amount.weight, whole.weight));
}

static void json_slice_tiers(struct json *json, const struct tier_slice *slice)
{
    json_array (json, "tiers")
        for (size_t rank = 0; rank < TIER_COUNT; rank++) {
            enum tier tier = tiers_in_order[rank];
            if (!slice->tiers[tier].count)
                continue;
            json_begin_object(json, NULL);
            json_string(json, "tier", tier_name(tier));
            json_amount(json, slice->tiers[tier], slice->all);
            json_end_object(json);
        }
}

static void json_if_known(struct json *json, const char *key, uint64_t value, bool is_known)
{
    if (is_known)
        json_unsigned(json, key, value);
    else
        json_null(json, key);
}

static void json_history(struct json *json, const struct tier_report *report,
                         const struct tier_history *history)
{
    json_function(json, &report->profile->functions.items[history->function]);
    json_amount(json, history->amount, report->whole.all);
    json_string(json, "highest_tier", tier_name(history->best));
    json_if_known(json, "compilations", history->compilations, history->compilations);
    json_if_known(json, "falls", history->falls, report->slices.count);
    json_if_known(json, "fallen_samples", history->fallen.count, report->slices.count);
    json_array (json, "tiers")
        for (size_t rank = 0; rank < TIER_COUNT; rank++) {
            enum tier tier = tiers_in_order[rank];
            const struct tier_stay *stay = &history->stays[tier];
            if (stay->reached_ns == NEVER)
                continue;
            json_begin_object(json, NULL);
            json_string(json, "tier", tier_name(tier));
            json_string(json, "word", stay->word);
            json_amount(json, stay->amount, history->amount);
            json_if_known(json, "reached_ns", stay->reached_ns, report->slices.count);
            json_if_known(json, "compilations", stay->compilations, history->compilations);
            json_end_object(json);
        }
}

// `ids` NULL: the first ones.
static void json_histories(struct json *json, const char *key, const struct tier_report *report,
                           const u32_vec *ids, size_t limit)
{
    json_array (json, key)
        for (size_t i = 0; i < MIN(ids ? ids->count : report->functions.count, limit); i++)
            json_object (json, NULL)
                json_history(json, report, &report->functions.items[ids ? ids->items[i] : i]);
}

void json_tier_report(struct json *json, const struct tier_report *report, size_t limit)
{
    json_slice_tiers(json, &report->whole);
    json_each_object (json, "timeline", slice, &report->slices) {
        json_unsigned(json, "from_ns", slice->from_ns);
        json_unsigned(json, "until_ns", slice->until_ns);
        json_unsigned(json, "samples", slice->all.count);
        json_slice_tiers(json, slice);
    }
    json_histories(json, "functions", report, NULL, limit);
    json_histories(json, "never_optimized", report, &report->never_optimized, limit);
    json_histories(json, "fell_back", report, &report->fell_back, limit);
}
