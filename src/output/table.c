#include "output/table.h"

// A longer cell pushes its own row aside instead of widening all the others.
enum { GAP = 2, WIDEST_PADDING = 72, NARROWEST_NAME = 16 };

struct table_column {
    const char *heading;
    enum column_kind kind;
    size_t width; // 0: left out
};

struct table_cell {
    const char *text; // escaped
    enum style style;
};

void table_column(struct table *table, const char *heading, enum column_kind kind)
{
    vec_push(&table->columns, (struct table_column){heading, kind});
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer raw = {0};
    CLEANUP(buffer_free) struct buffer escaped = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&raw, format, arguments);
    va_end(arguments);
    escape_text(&escaped, buffer_text(&raw));
    const char *text = arena_text(&table->texts, buffer_text(&escaped), escaped.count);

    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    if (*text)
        column->width = MAX(column->width, MAX(text_width(text), text_width(column->heading)));
    vec_push(&table->cells, (struct table_cell){text, style});
}

static void fit_columns(struct table *table, size_t available)
{
    size_t total = 0;
    vec_each (column, &table->columns) {
        column->width = MIN(column->width, available ? available : WIDEST_PADDING);
        total += column->width ? column->width + GAP : 0;
    }
    for (; available && total > available + GAP; total--) {
        struct table_column *widest = NULL;
        vec_each (column, &table->columns)
            if (column->kind >= COLUMN_NAME &&
                column->width > (widest ? widest->width : NARROWEST_NAME))
                widest = column;
        if (!widest)
            break;
        widest->width--;
    }
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text && count; count--)
        do
            text++;
        while (((unsigned char)*text & 0xc0) == 0x80);
    return text;
}

// `blanks` are owed from earlier cells, and written only if text follows them.
static void print_cell(const struct terminal *terminal, const struct table_column *column,
                       struct table_cell cell, size_t *blanks)
{
    size_t width = text_width(cell.text), spare = column->width - MIN(width, column->width);
    *blanks += column->kind == COLUMN_NUMBER ? spare : 0;
    if (width) {
        fprintf(terminal->out, "%*s", (int)*blanks, "");
        *blanks = 0;
    }
    if (width > column->width && terminal->columns && column->kind == COLUMN_PATH)
        terminal_print(terminal, cell.style, "…%s",
                       skip_characters(cell.text, width - column->width + 1));
    else if (width > column->width && terminal->columns)
        terminal_print(terminal, cell.style, "%.*s…",
                       (int)(skip_characters(cell.text, column->width - 1) - cell.text), cell.text);
    else if (width)
        terminal_print(terminal, cell.style, "%s", cell.text);
    *blanks += GAP + (column->kind == COLUMN_NUMBER ? 0 : spare);
}

void table_print(struct table *table, const struct terminal *terminal)
{
    size_t count = table->columns.count;
    if (!table->cells.count)
        return;
    fit_columns(table, terminal->columns);
    for (size_t row = 0; row <= table->cells.count / count; row++) {
        size_t blanks = 0;
        for (size_t i = 0; i < count; i++) {
            const struct table_column *column = &table->columns.items[i];
            struct table_cell heading = {column->heading, STYLE_BOLD};
            if (column->width)
                print_cell(terminal, column,
                           row ? table->cells.items[(row - 1) * count + i] : heading, &blanks);
        }
        terminal_end_line(terminal);
    }
}

void print_more_rows(const struct terminal *terminal, size_t count, size_t limit)
{
    if (count <= limit)
        return;
    terminal_print(terminal, STYLE_DIM, "%s more row%s; --limit 0 shows all.",
                   with_commas(count - limit).text, count - limit == 1 ? "" : "s");
    terminal_end_line(terminal);
}

void table_free(struct table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    arena_free(&table->texts);
}
