// Text for people. Names from a profile are escaped here, so they cannot command the terminal.
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "event/tier.h"

#include <stdio.h>

struct terminal {
    FILE *out;
    bool has_colour;
    size_t columns; // 0 where lines may be of any length
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_BLUE,
    STYLE_MAGENTA,
    STYLE_CYAN
};

enum style style_of_tier(enum tier tier);

// How many columns escaped text takes.
size_t text_width(const char *text);
// Where the longest start of it ends that fits these columns.
const char *after_columns(const char *text, size_t columns);
// Appends as much of it as fits `room` columns together with the "…" that follows.
void append_start(struct buffer *ret, const char *text, size_t room);

// Escapes all of the formatted text, so line ends come from `terminal_end_line`.
void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
void terminal_end_line(const struct terminal *terminal);
#define terminal_line(terminal, ...)                                                               \
    (terminal_print(terminal, __VA_ARGS__), terminal_end_line(terminal))

// One line, broken between words where it is wider than the terminal, but not within backquotes.
void terminal_paragraph(const struct terminal *terminal, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);

// "1,234,567". The text lives in the result, so it may be used within the calling expression.
struct number_text {
    char text[32];
};

struct number_text with_commas(uint64_t number);
struct number_text duration_text(uint64_t ns);     // "1.25 s", "340 us"
struct number_text milliseconds_text(uint64_t ns); // "1,250", "0.3"
struct number_text size_text(uint64_t bytes);      // "1.2 MB"
