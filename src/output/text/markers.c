#include "output/text/markers.h"

#include "output/text/report.h"
#include "output/text/table.h"

#include <math.h>

static void add_hottest_cell(struct table *table, const struct profile *profile,
                             const struct marker_row *row)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    vec_each (hot, &row->hottest) {
        const struct function *function = &profile->functions.items[hot->function];
        double percent = percent_of(hot->self.weight, row->inside.weight);
        if (text.count && percent < 1)
            break;
        buffer_format(&text, "%s%.0f%% %s%s", text.count ? ", " : "", percent, function->name,
                      function->is_ambiguous ? AMBIGUOUS_MARK : "");
    }
    table_cell(table, STYLE_PLAIN, "%s", buffer_text(&text));
}

static void add_row(struct table *table, const struct profile *profile,
                    const struct marker_row *row)
{
    table_cell(table, STYLE_BOLD, "%s", row->name);
    table_cell(table, STYLE_DIM, "%s", row->category);
    table_count_cell(table, row->instant_count);
    table_count_cell(table, row->span_count);
    const uint64_t times_ns[] = {row->total_ns, row->median_ns, row->p99_ns};
    for (size_t i = 0; i < COUNT_OF(times_ns); i++)
        table_cell(table, STYLE_PLAIN, "%s",
                   row->span_count ? duration_text(times_ns[i]).text : "");
    table_count_cell(table, row->inside.count);
    add_hottest_cell(table, profile, row);
}

void print_marker_report(const struct terminal *terminal, const struct marker_report *report,
                         size_t limit)
{
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NAME, "Marker", "Category");
    table_columns(&table, COLUMN_NUMBER, "Instants", "Spans", "Total", "Median", "99th", "Samples");
    table_column(&table, "Hottest inside", COLUMN_NAME);
    for (size_t i = 0; i < MIN(report->rows.count, limit); i++)
        add_row(&table, report->profile, &report->rows.items[i]);
    table_print(&table, terminal);
    print_more_rows(terminal, report->rows.count, limit);
}

static void json_row(struct json *json, const struct profile *profile, const struct marker_row *row)
{
    json_string(json, "name", row->name);
    json_string(json, "category", row->category);
    json_unsigned(json, "instants", row->instant_count);
    json_unsigned(json, "spans", row->span_count);
    json_unsigned(json, "total_ns", row->total_ns);
    json_unsigned(json, "median_ns", row->median_ns);
    json_unsigned(json, "p99_ns", row->p99_ns);
    json_unsigned(json, "max_ns", row->max_ns);
    json_unsigned(json, "samples", row->inside.count);
    json_each_object (json, "functions", hot, &row->hottest) {
        const struct function *function = &profile->functions.items[hot->function];
        json_function(json, function);
        json_string(json, "library", function->library);
        json_unsigned(json, "self", hot->self.count);
        json_real(json, "self_percent",
                  round(percent_of(hot->self.weight, row->inside.weight) * 1e4) / 1e4);
    }
}

void json_marker_report(struct json *json, const struct marker_report *report, size_t limit)
{
    json_array (json, "markers")
        for (size_t i = 0; i < MIN(report->rows.count, limit); i++)
            json_object (json, NULL)
                json_row(json, report->profile, &report->rows.items[i]);
}
