#include "output/text/slow_spots.h"

#include "output/text/report.h"
#include "output/text/table.h"
#include "profile/names.h"
#include "runtime/runtimes.h"

#include <inttypes.h>

// Nearly every program has a few samples in such caches.
#define MIN_TOLD_MEGAMORPHIC_PERCENT 0.1

const char *short_place(const char *file, uint32_t line, struct buffer *text)
{
    if (file)
        buffer_format(text, "%s:%" PRIu32, is_builtin_file(file) ? file : path_basename(file),
                      line);
    return buffer_text(text);
}

static void add_place_cell(struct table *table, const char *file, uint32_t line)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    table_cell(table, STYLE_PLAIN, "%s", short_place(file, line, &text));
}

static uint64_t since_start(const struct profile *profile, const struct deopt_event *event)
{
    return subtract_saturating(event->time_ns, profile->tables.start_ns);
}

static void add_site_row(struct table *table, const struct profile *profile,
                         const struct deopt_site *site)
{
    const struct deopt_event *event = site->first;
    table_count_cell(table, site->count);
    table_cell(table, STYLE_PLAIN, "%s", duration_text(since_start(profile, event)).text);
    table_cell(table, STYLE_PLAIN, "%s",
               site->count > 1 ? duration_text(since_start(profile, site->last)).text : "");
    CLEANUP(buffer_free) struct buffer name = {0};
    struct function function = function_of_deopt(event);
    table_cell(table, STYLE_PLAIN, "%s%s%s", function_with_class(&function, &name),
               event->inlined ? " > " : "", event->inlined ? event->inlined : "");
    add_place_cell(table, event->file, event->line);
    table_cell(table, event->is_routine ? STYLE_DIM : STYLE_PLAIN, "%s",
               event->reason ? event->reason : "");
}

void print_deopts(const struct terminal *terminal, const struct deopt_report *report, size_t limit)
{
    if (!report->sites.count)
        return;
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Times", "First", "Last");
    table_column(&table, "Function", COLUMN_NAME);
    table_column(&table, "Line", COLUMN_PATH);
    table_column(&table, "Reason", COLUMN_NAME);
    for (size_t i = 0; i < MIN(report->sites.count, limit); i++)
        add_site_row(&table, report->profile, &report->sites.items[i]);
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_BOLD, "%s", "Deoptimisations, the hottest functions' first");
    table_print(&table, terminal);
    print_more_rows(terminal, report->sites.count, limit);
}

void print_megamorphic(const struct terminal *terminal, const struct megamorphic_report *report,
                       size_t limit)
{
    uint64_t whole = report->profile->total_weight;
    CLEANUP(table_free) struct table table = {0};
    table_columns(&table, COLUMN_NUMBER, "Share", "Samples");
    table_column(&table, "Function", COLUMN_NAME);
    table_column(&table, "Line", COLUMN_PATH);
    table_column(&table, "Cache", COLUMN_NAME);
    size_t count = 0;
    vec_each (line, &report->lines) {
        double percent = percent_of(line->amount.weight, whole);
        if (limit != SIZE_MAX && percent < MIN_TOLD_MEGAMORPHIC_PERCENT)
            break;
        if (count++ >= limit)
            continue;
        table_cell(&table, STYLE_PLAIN, "%.1f%%", percent);
        table_count_cell(&table, line->amount.count);
        CLEANUP(buffer_free) struct buffer name = {0};
        struct function function = {.name = line->function, .signature = line->signature};
        table_cell(&table, STYLE_PLAIN, "%s", function_with_class(&function, &name));
        add_place_cell(&table, line->file, line->line);
        table_cell(&table, STYLE_DIM, "%s", line->stub);
    }
    if (!count)
        return;
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_BOLD, "Megamorphic inline caches, %.1f%% in all",
                  percent_of(report->all.weight, whole));
    table_print(&table, terminal);
    print_more_rows(terminal, count, limit);
}

static void json_known(struct json *json, const char *key, uint32_t number)
{
    if (number)
        json_unsigned(json, key, number);
    else
        json_null(json, key);
}

void json_deopts(struct json *json, const struct deopt_report *report, size_t limit)
{
    json_array (json, "deoptimizations")
        for (size_t i = 0; i < MIN(report->events.count, limit); i++)
            json_object (json, NULL) {
                const struct deopt_event *event = &report->events.items[i];
                json_unsigned(json, "time_ns", since_start(report->profile, event));
                json_unsigned(json, "pid", event->pid);
                json_known(json, "tid", event->tid);
                json_string(json, "function", event->function.name);
                json_string(json, "signature", event->function.signature);
                json_string(json, "tier_word", event->tier_word);
                json_string(json, "inlined", event->inlined);
                json_string(json, "file", event->file);
                json_known(json, "line", event->line);
                json_known(json, "column", event->column);
                json_string(json, "kind", event->kind);
                json_string(json, "reason", event->reason);
            }
}

void json_megamorphic(struct json *json, const struct megamorphic_report *report, size_t limit)
{
    json_array (json, "megamorphic")
        for (size_t i = 0; i < MIN(report->lines.count, limit); i++)
            json_object (json, NULL) {
                const struct megamorphic_line *line = &report->lines.items[i];
                json_string(json, "function", line->function);
                json_string(json, "file", line->file);
                json_known(json, "line", line->line);
                json_string(json, "cache", line->stub);
                json_unsigned(json, "samples", line->amount.count);
                json_real(json, "percent",
                          percent_of(line->amount.weight, report->profile->total_weight));
            }
}
