#include "output/text/bytecodes.h"

#include "output/text/table.h"

static const struct {
    const char *heading, *key;
} parts[HANDLER_PART_COUNT] = {
    [PART_OWN] = {.heading = "Own", .key = "own"},
    [PART_CALLED] = {.heading = "Called", .key = "called"},
    [PART_COMPILED] = {.heading = "Compiled", .key = "compiled"},
    [PART_INTERPRETED] = {.heading = "Interpreted", .key = "interpreted"},
};

static void add_row(struct table *table, const struct profile *profile,
                    const struct handler *handler)
{
    table_cell(table, STYLE_BOLD, "%.2f%%",
               percent_of(handler_cost(handler).weight, profile->total_weight));
    for (int part = 0; part < HANDLER_PART_COUNT; part++) {
        uint64_t count = handler->parts[part].count;
        table_cell(table, part < PART_COMPILED ? STYLE_PLAIN : STYLE_DIM, "%s",
                   count ? with_commas(count).text : "");
    }
    table_cell(table, STYLE_PLAIN, "%s", handler->name);
    table_cell(table, STYLE_DIM, "%s",
               handler->callees.count
                   ? profile->functions.items[handler->callees.items[0].function].name
                   : "");
}

void print_bytecodes(const struct terminal *terminal, const struct bytecodes *bytecodes,
                     size_t limit)
{
    const struct profile *profile = bytecodes->profile;
    size_t count = bytecodes->handlers.count;
    terminal_line(terminal, STYLE_PLAIN, "%s of them (%.1f%%) in or under %s handler%s",
                  with_commas(bytecodes->in_handlers.count).text,
                  percent_of(bytecodes->in_handlers.weight, profile->total_weight),
                  with_commas(count).text, count == 1 ? "" : "s");
    terminal_end_line(terminal);

    CLEANUP(table_free) struct table table = {0};
    table_column(&table, "Cost", COLUMN_NUMBER);
    for (int part = 0; part < HANDLER_PART_COUNT; part++)
        table_column(&table, parts[part].heading, COLUMN_NUMBER);
    table_columns(&table, COLUMN_NAME, "Handler", "Calls most");
    for (size_t i = 0; i < MIN(count, limit); i++)
        add_row(&table, profile, &bytecodes->handlers.items[i]);
    table_print(&table, terminal);
    print_more_rows(terminal, count, limit);
}

static void json_handler(struct json *json, const struct profile *profile,
                         const struct handler *handler)
{
    json_string(json, "handler", handler->name);
    json_string(json, "function", profile->functions.items[handler->function].name);
    json_real(json, "percent", percent_of(handler_cost(handler).weight, profile->total_weight));
    for (int part = 0; part < HANDLER_PART_COUNT; part++)
        json_unsigned(json, parts[part].key, handler->parts[part].count);
    json_each_object (json, "callees", callee, &handler->callees) {
        json_string(json, "function", profile->functions.items[callee->function].name);
        json_unsigned(json, "samples", callee->self.count);
    }
}

void json_bytecodes(struct json *json, const struct bytecodes *bytecodes, size_t limit)
{
    json_unsigned(json, "in_handlers", bytecodes->in_handlers.count);
    json_array (json, "handlers")
        for (size_t i = 0; i < MIN(bytecodes->handlers.count, limit); i++)
            json_object (json, NULL)
                json_handler(json, bytecodes->profile, &bytecodes->handlers.items[i]);
}
