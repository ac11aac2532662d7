#include "output/text/overview.h"

#include "output/text/report.h"
#include "output/text/table.h"

void print_activities(const struct terminal *terminal, const struct profile *profile)
{
    struct amount amounts[ACTIVITY_COUNT];
    amounts_by_activity(profile, amounts);
    CLEANUP(buffer_free) struct buffer line = {0};
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (amounts[activity].count)
            buffer_format(&line, "%s%s %.1f%%", line.count ? ", " : "", activity_name(activity),
                          percent_of(amounts[activity].weight, profile->total_weight));
    if (line.count)
        terminal_paragraph(terminal, STYLE_PLAIN, "%s", buffer_text(&line));
}

void json_activities(struct json *json, const struct profile *profile)
{
    struct amount amounts[ACTIVITY_COUNT];
    amounts_by_activity(profile, amounts);
    json_array (json, "activities")
        for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
            if (!amounts[activity].count)
                continue;
            json_object (json, NULL) {
                json_string(json, "activity", activity_name(activity));
                json_unsigned(json, "samples", amounts[activity].count);
                json_real(json, "percent",
                          rounded_percent(amounts[activity].weight, profile->total_weight));
            }
        }
}

void print_native_rows(const struct terminal *terminal, const struct overview *overview,
                       size_t limit)
{
    const struct profile *profile = overview->program.grouping.profile;
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Self",
                  shows_weights(profile) ? WEIGHT_HEADING(profile, "Self") : "Samples");
    table_column(&table, "Native function", COLUMN_NAME);
    table_column(&table, "Activity", COLUMN_WORD);
    table_column(&table, "Library", COLUMN_PATH);
    for (size_t i = 0; i < MIN(overview->natives.count, limit); i++) {
        const struct native_row *row = &overview->natives.items[i];
        const struct function *function = &profile->functions.items[row->function];
        table_cell(&table, STYLE_BOLD, "%.1f%%",
                   percent_of(row->self.weight, profile->total_weight));
        table_cell(&table, STYLE_PLAIN, "%s",
                   shows_weights(profile) ? weight_text(profile, row->self.weight).text
                                          : with_commas(row->self.count).text);
        table_cell(&table, STYLE_PLAIN, "%s%s", function->name,
                   function->is_ambiguous ? AMBIGUOUS_MARK : "");
        table_cell(&table, STYLE_PLAIN, "%s", activity_name(row->activity));
        table_cell(&table, STYLE_DIM, "%s", path_basename(function->library));
    }
    table_print(&table, terminal);
}
