#include "output/terminal.h"

#include "base/text.h"

#include <inttypes.h>
#include <wchar.h>

enum style style_of_tier(enum tier tier)
{
    static const enum style styles[TIER_COUNT] = {
        [TIER_JIT] = STYLE_CYAN,
        [TIER_INTERPRETER] = STYLE_RED,
        [TIER_BASELINE] = STYLE_YELLOW,
        [TIER_MID] = STYLE_CYAN,
        [TIER_OPTIMIZED] = STYLE_GREEN,
        [TIER_WASM_BASELINE] = STYLE_YELLOW,
        [TIER_WASM_OPTIMIZED] = STYLE_GREEN,
        [TIER_STUB] = STYLE_BLUE,
        [TIER_REGEXP] = STYLE_BLUE,
        [TIER_NATIVE] = STYLE_DIM,
        [TIER_KERNEL] = STYLE_MAGENTA,
    };
    return styles[tier];
}

// East Asian letters take two columns, and combining marks none. Only a UTF-8 locale knows which.
static size_t columns_of(uint32_t point)
{
    enum { FIRST_COMBINING = 0x300 };
    if (point < FIRST_COMBINING)
        return 1;
    locale_t usual = uselocale(utf8_locale());
    int columns = wcwidth((wchar_t)point);
    uselocale(usual);
    return columns < 0 ? 1 : (size_t)columns;
}

// Returns the end of what fits, and takes its width from `room`.
static const char *fill_room(const char *text, size_t *room)
{
    while (*text) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point), columns = columns_of(point);
        if (columns > *room)
            break;
        *room -= columns;
        text += MAX(length, 1);
    }
    return text;
}

size_t text_width(const char *text)
{
    size_t room = SIZE_MAX;
    fill_room(text, &room);
    return SIZE_MAX - room;
}

const char *after_columns(const char *text, size_t columns)
{
    return fill_room(text, &columns);
}

void append_start(struct buffer *ret, const char *text, size_t room)
{
    buffer_bytes(ret, text, (size_t)(after_columns(text, room - 1) - text));
    buffer_append(ret, "…");
}

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
    static const char *const codes[] = {"", "1", "2", "31", "32", "33", "34", "35", "36"};
    CLEANUP(buffer_free) struct buffer raw = {0};
    buffer_format_rest(&raw, format);
    CLEANUP(buffer_free) struct buffer escaped = {0};
    escape_text(&escaped, buffer_text(&raw));
    if (terminal->has_colour && style != STYLE_PLAIN)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], buffer_text(&escaped));
    else
        fputs(buffer_text(&escaped), terminal->out);
}

void terminal_end_line(const struct terminal *terminal)
{
    fputc('\n', terminal->out);
}

// Of the blanks outside backquotes that leave no more than `room` columns: one after a semicolon if
// all the rest fits the next line, so that a remedy stays whole; else the last.
static const char *find_break(const char *text, size_t room, size_t next_room)
{
    const char *limit = after_columns(text, room), *found = NULL;
    bool is_quoted = false;
    for (const char *at = text + strspn(text, " "); *limit && *at && (at <= limit || !found);
         at++) {
        is_quoted ^= *at == '`';
        if (*at != ' ' || is_quoted)
            continue;
        found = at;
        if (at[-1] == ';' && !*after_columns(at + 1, next_room))
            break;
    }
    return found;
}

void terminal_paragraph(const struct terminal *terminal, enum style style, const char *format, ...)
{
    enum { INDENT = 3 };
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);
    const char *rest = buffer_text(&text);
    int indent = 0;
    for (const char *end;
         terminal->columns > INDENT &&
         (end = find_break(rest, terminal->columns - (size_t)indent, terminal->columns - INDENT));
         rest = end + 1, indent = INDENT)
        terminal_line(terminal, style, "%*s%.*s", indent, "", (int)(end - rest), rest);
    terminal_line(terminal, style, "%*s%s", indent, "", rest);
}

struct number_text with_commas(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct number_text result = {{0}};
    for (int i = 0, length = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            result.text[length++] = ',';
        result.text[length++] = digits[i];
    }
    return result;
}

// Three significant digits, in the largest unit that leaves a whole part.
static struct number_text scaled_text(uint64_t number, const char *const units[4])
{
    double value = (double)number;
    size_t unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

struct number_text duration_text(uint64_t ns)
{
    return scaled_text(ns, (const char *const[]){"ns", "us", "ms", "s"});
}

struct number_text milliseconds_text(uint64_t ns)
{
    double milliseconds = (double)ns / 1e6;
    if (milliseconds >= 0.95)
        return with_commas((uint64_t)(milliseconds + 0.5));
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%.1f", milliseconds);
    return result;
}

struct number_text size_text(uint64_t bytes)
{
    return scaled_text(bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}
