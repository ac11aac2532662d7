#include "output/text/table.h"

#include "base/text.h"

enum { GAP = 2, NARROWEST_NAME = 16 };
// In a pipe a longer cell stays whole, for whoever searches it, and pushes its own row aside.
enum { WIDEST_COLUMN = 120 };
// More than a screen shows. A row may repeat a name of a megabyte, and all rows are kept.
enum { MAX_CELL_BYTES = 4096 };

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

void table_indent(struct table *table, const char *branches)
{
    buffer_append(&table->next_text, branches);
}

static char *start_of_character(char *at)
{
    for (int i = 0; i < 3 && ((unsigned char)*at & 0xc0) == 0x80; i++)
        at--;
    return at;
}

// Escapes and empties `raw`. Of a text that is too long, the middle is left out.
static void take_ends(struct buffer *ret, struct buffer *raw)
{
    const char *text = buffer_text(raw);
    if (raw->count > MAX_CELL_BYTES) {
        char *bytes = (char *)raw->items;
        *start_of_character(bytes + MAX_CELL_BYTES / 3) = '\0';
        escape_text(ret, text);
        buffer_append(ret, "…");
        text = start_of_character(bytes + raw->count - MAX_CELL_BYTES / 3);
    }
    escape_text(ret, text);
    raw->count = 0;
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    struct buffer *escaped = &table->next_text;
    buffer_format_rest(&table->raw_text, format);
    take_ends(escaped, &table->raw_text);

    const char *text = arena_text(&table->texts, buffer_text(escaped), escaped->count);
    escaped->count = 0;
    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    if (*text)
        column->width = MAX(column->width, MAX(text_width(text), text_width(column->heading)));
    vec_push(&table->cells, (struct table_cell){text, style});
}

void table_count_cell(struct table *table, uint64_t count)
{
    table_cell(table, STYLE_PLAIN, "%s", count ? with_commas(count).text : "");
}

static void fit_columns(struct table *table, size_t available)
{
    size_t total = 0;
    vec_each (column, &table->columns) {
        column->width = MIN(column->width, available ? available : WIDEST_COLUMN);
        total += column->width ? column->width + GAP : 0;
    }
    for (; available && total > available + GAP; total--) {
        struct table_column *widest = NULL;
        size_t most = 0;
        vec_each (column, &table->columns) {
            size_t excess = column->width << (table->favours_names && column->kind == COLUMN_PATH);
            if (column->kind >= COLUMN_NAME && column->width > NARROWEST_NAME && excess > most) {
                widest = column;
                most = excess;
            }
        }
        if (!widest)
            break;
        widest->width--;
    }
}

// A method's class comes before its parameters and says more, so those go first.
static void append_end(struct buffer *ret, const char *text, size_t room)
{
    const char *open = ends_with(text, ")") ? strchr(text, '(') : NULL;
    bool is_method = open && open > text && open[1] != ')' && !strchr(open, '/');
    AUTO_FREE char *brief = is_method ? xasprintf("%.*s(…)", (int)(open - text), text) : NULL;
    text = brief ? brief : text;
    size_t width = text_width(text);
    if (width > room) {
        buffer_append(ret, "…");
        const char *rest = after_columns(text, width - room + 1);
        // A wide letter may lie across the cut.
        text = text_width(rest) < room ? rest : after_columns(rest, 2);
    }
    buffer_append(ret, text);
}

// `blanks` are owed from earlier cells, and written only if text follows them.
static void print_cell(const struct terminal *terminal, const struct table_column *column,
                       struct table_cell cell, size_t *blanks)
{
    CLEANUP(buffer_free) struct buffer shortened = {0};
    size_t room = column->width;
    if (terminal->columns && text_width(cell.text) > room) {
        (column->kind == COLUMN_PATH ? append_end : append_start)(&shortened, cell.text, room);
        cell.text = buffer_text(&shortened);
    }
    size_t spare = subtract_saturating(column->width, text_width(cell.text));
    *blanks += column->kind == COLUMN_NUMBER ? spare : 0;
    if (*cell.text) {
        fprintf(terminal->out, "%*s", (int)*blanks, "");
        terminal_print(terminal, cell.style, "%s", cell.text);
        *blanks = 0;
    }
    *blanks += GAP + (column->kind == COLUMN_NUMBER ? 0 : spare);
}

void table_print(struct table *table, const struct terminal *terminal)
{
    size_t count = table->columns.count;
    if (!count || !table->cells.count)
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
    terminal_line(terminal, STYLE_DIM, "%s more row%s; --limit 0 shows all.",
                  with_commas(count - limit).text, count - limit == 1 ? "" : "s");
}

void table_free(struct table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    arena_free(&table->texts);
    buffer_free(&table->next_text);
    buffer_free(&table->raw_text);
}
