#include "output/text/diff.h"

#include "output/text/function_cells.h"
#include "output/text/report.h"
#include "profile/names.h"

static bool has_weights(const struct diff *diff)
{
    return shows_weights(diff->profiles[SIDE_BASE]) && shows_weights(diff->profiles[SIDE_NEXT]);
}

static bool is_in_either(const struct diff_row *row)
{
    return row->sides[SIDE_BASE].share > 0 || row->sides[SIDE_NEXT].share > 0;
}

static void add_share_cell(struct table *table, const struct diff *diff,
                           const struct diff_side *side, double share)
{
    if (!side->total.count)
        table_cell(table, STYLE_DIM, "-");
    else if (diff->is_exact)
        table_cell(table, STYLE_PLAIN, "%s", with_commas(diff_amount(diff, side)).text);
    else
        table_cell(table, STYLE_PLAIN, "%.1f%%", 100 * share);
}

static void add_change_cells(struct table *table, const struct diff *diff,
                             const struct diff_row *row)
{
    const struct diff_side *base = &row->sides[SIDE_BASE], *next = &row->sides[SIDE_NEXT];
    enum style style = !row->is_beyond_noise ? STYLE_DIM
                       : row->change > 0     ? STYLE_RED
                                             : STYLE_GREEN;
    table_cell(table, style, "%+.1f", 100 * row->change);
    table_cell(table, style, "%s",
               !row->is_beyond_noise ? (diff->is_exact ? "same" : "noise")
               : row->change > 0     ? "more"
                                     : "less");
    add_share_cell(table, diff, base, base->share);
    add_share_cell(table, diff, next,
                   diff->options.is_absolute ? base->share + row->change : next->share);
    if (has_weights(diff))
        for (enum side side = 0; side < SIDE_COUNT; side++)
            table_cell(
                table, STYLE_PLAIN, "%s",
                row->sides[side].total.count
                    ? weight_text(diff->profiles[side], diff_amount(diff, &row->sides[side])).text
                    : "-");
}

static void add_change_columns(struct table *table, const struct diff *diff)
{
    table_column(table, "Change", COLUMN_NUMBER);
    table_column(table, "", COLUMN_WORD);
    table_columns(table, COLUMN_NUMBER, "A", "B");
    if (has_weights(diff))
        table_columns(table, COLUMN_NUMBER, WEIGHT_HEADING(diff->profiles[SIDE_BASE], "A"),
                      WEIGHT_HEADING(diff->profiles[SIDE_NEXT], "B"));
}

static void print_activity_changes(const struct terminal *terminal, const struct diff *diff)
{
    CLEANUP(table_free) struct table table = {0};
    add_change_columns(&table, diff);
    table_column(&table, "Activity", COLUMN_WORD);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!is_in_either(&diff->activities[activity]))
            continue;
        add_change_cells(&table, diff, &diff->activities[activity]);
        table_cell(&table, STYLE_PLAIN, "%s", activity_name(activity));
    }
    table_print(&table, terminal);
    terminal_end_line(terminal);
}

static void add_row(struct table *table, const struct diff *diff, const struct id_map *clashes,
                    const struct diff_row *row)
{
    const struct diff_side *base = &row->sides[SIDE_BASE], *next = &row->sides[SIDE_NEXT];
    add_change_cells(table, diff, row);
    enum side shown = next->function == NO_ID ? SIDE_BASE : SIDE_NEXT;
    add_function_cells(table, &clashes[shown], diff_row_function(diff, row));
    enum tier tier = row->sides[shown].tier;
    if (row->has_changed_tier)
        table_cell(table, STYLE_BOLD, "%s -> %s", tier_name(base->tier), tier_name(tier));
    else
        table_cell(table, style_of_tier(tier), "%s", tier_name(tier));
}

static void print_verdict(const struct terminal *terminal, const struct diff *diff)
{
    size_t changed = 0, retiered = 0;
    vec_each (row, &diff->rows) {
        changed += row->is_beyond_noise;
        retiered += row->has_changed_tier;
    }
    terminal_print(terminal, STYLE_BOLD, "%s of %s functions changed%s",
                   changed ? with_commas(changed).text : "None",
                   with_commas(diff->compared_count).text,
                   diff->is_exact ? "" : " beyond sampling noise");
    if (retiered)
        terminal_print(terminal, STYLE_BOLD, "; %s changed tier", with_commas(retiered).text);
    terminal_line(terminal, STYLE_BOLD, ".");
    if (diff->is_exact)
        terminal_line(
            terminal, STYLE_DIM,
            "The counts are exact. Change is in points of %s instructions, where all of A is 100.",
            diff->options.uses_total ? "total" : "self");
    else
        terminal_line(terminal, STYLE_DIM,
                      "Change is in points of %s %s. Flagged from %g, at p < %g (%s test, Holm).",
                      diff->options.uses_total ? "total" : "self",
                      diff->options.is_absolute ? "samples, where all of A is 100" : "share",
                      100 * DIFF_NOISE_FLOOR, DIFF_NOISE_LEVEL,
                      diff->options.is_absolute ? "binomial" : "Fisher's exact");
    if (diff->options.is_of_program)
        terminal_line(terminal, STYLE_DIM,
                      "Each function has the runtime and native code that it calls; --native shows "
                      "those apart.");
}

void print_diff(const struct terminal *terminal, const struct diff *diff, size_t limit)
{
    if (diff_has_activities(diff))
        print_activity_changes(terminal, diff);
    CLEANUP(table_free) struct table table = {0};
    add_change_columns(&table, diff);
    add_function_columns(&table);
    table_column(&table, "Tier", COLUMN_WORD);
    struct id_map clashes[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        clashes[side] = find_path_clashes(diff->profiles[side]);
    size_t count = 0;
    vec_each (row, &diff->rows)
        if ((is_in_either(row) || row->has_changed_tier) && count++ < limit)
            add_row(&table, diff, clashes, row);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        id_map_free(&clashes[side]);
    table_print(&table, terminal);
    print_more_rows(terminal, count, limit);
    terminal_end_line(terminal);
    print_verdict(terminal, diff);
}

static void json_side(struct json *json, const char *key, const struct profile *profile,
                      const struct diff_side *side)
{
    if (side->function == NO_ID) {
        json_null(json, key);
        return;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    json_begin_object(json, key);
    json_string(json, "source", function_source(&profile->functions.items[side->function], &text));
    json_string(json, "tier", tier_name(side->tier));
    json_unsigned(json, "self", side->self.count);
    json_unsigned(json, "total", side->total.count);
    json_real(json, "percent", 100 * side->share);
    json_end_object(json);
}

static void json_change(struct json *json, const struct diff_row *row)
{
    json_real(json, "change", 100 * row->change);
    json_real(json, "p_value", row->p_value);
    json_bool(json, "beyond_noise", row->is_beyond_noise);
}

static void json_activity_change(struct json *json, enum activity activity,
                                 const struct diff_row *row)
{
    json_string(json, "activity", activity_name(activity));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        json_object (json, side == SIDE_BASE ? "a" : "b") {
            json_unsigned(json, "samples", row->sides[side].self.count);
            json_real(json, "percent", 100 * row->sides[side].share);
        }
    json_change(json, row);
}

void json_diff(struct json *json, const struct diff *diff, size_t limit)
{
    json_string(json, "measure", diff->options.uses_total ? "total" : "self");
    json_bool(json, "absolute", diff->options.is_absolute);
    json_bool(json, "exact", diff->is_exact);
    json_real(json, "noise_level", DIFF_NOISE_LEVEL);
    json_unsigned(json, "compared", diff->compared_count);
    json_array (json, "rows")
        for (size_t i = 0; i < MIN(diff->rows.count, limit); i++)
            json_object (json, NULL) {
                const struct diff_row *row = &diff->rows.items[i];
                json_function(json, diff_row_function(diff, row));
                json_string(json, "library", diff_row_function(diff, row)->library);
                json_side(json, "a", diff->profiles[SIDE_BASE], &row->sides[SIDE_BASE]);
                json_side(json, "b", diff->profiles[SIDE_NEXT], &row->sides[SIDE_NEXT]);
                json_change(json, row);
                json_bool(json, "tier_changed", row->has_changed_tier);
            }
    json_array (json, "activities")
        for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
            if (is_in_either(&diff->activities[activity]))
                json_object (json, NULL)
                    json_activity_change(json, activity, &diff->activities[activity]);
}

static void json_failure(struct json *json, const struct gate *gate,
                         const struct gate_failure *failure)
{
    if (failure->function)
        json_function(json, failure->function);
    else
        json_string(json, "activity", activity_name(failure->activity));
    json_real(json, "change", 100 * failure->row->change);
    if (gate->amounts_compare)
        json_real(json, "growth", 100 * failure->row->growth);
}

void json_gate(struct json *json, const struct gate *gate)
{
    json_object (json, "gate") {
        json_real(json, "limit", 100 * gate->limit);
        json_array (json, "failures")
            vec_each (failure, &gate->failures)
                json_object (json, NULL)
                    json_failure(json, gate, failure);
    }
}

void describe_failures(const struct gate *gate, struct buffer *ret)
{
    enum { MAX_NAMED = 3 };
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < MIN(gate->failures.count, MAX_NAMED); i++) {
        const struct gate_failure *failure = &gate->failures.items[i];
        const struct function *function = failure->function;
        buffer_append(ret, i ? ", " : "");
        if (function)
            buffer_format(ret, "%.80s", function_with_class(function, &text));
        else
            buffer_format(ret, "the activity %s", activity_name(failure->activity));
        buffer_format(ret, i ? " by %.2f" : " grew by %.2f points", 100 * failure->row->change);
        if (function && function->file && function->line)
            buffer_format(ret, " (%.40s:%u)", path_basename(function->file),
                          (unsigned)function->line);
    }
    if (gate->failures.count > MAX_NAMED)
        buffer_format(ret, " and %zu more", gate->failures.count - MAX_NAMED);
}
