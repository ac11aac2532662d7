#include "runtime/run_numbers.h"

#include "base/text.h"

#include <ctype.h>

static const char *after(const char *text, const char *prefix)
{
    return text && prefix ? after_prefix(text, prefix) : text;
}

// What follows the number and its brackets, if they start `text`. Else NULL.
static const char *skip_number(const struct run_number *row, const char *text)
{
    const char *number = after(text, row->opening);
    size_t length = number ? strspn(number, row->digits) : 0;
    if (!length || length < row->min_digits || isalnum((uint8_t)number[length]))
        return NULL;
    return after(number + length, row->closing);
}

static const char *without_row(const struct run_number *row, const char *text, struct arena *arena)
{
    const char *sought = row->context ? row->context : row->opening, *rest = text;
    char *copy = NULL, *end = NULL;
    for (const char *at = text; (at = strstr(at, sought));) {
        const char *from = after(at, row->context), *until = skip_number(row, from);
        if (until) {
            if (!copy)
                copy = end = arena_alloc(arena, strlen(text) + 1);
            end = mempcpy(end, rest, (size_t)(from - rest));
            rest = until;
        }
        at = until ? until : at + 1;
    }
    if (!copy)
        return text;
    memcpy(end, rest, strlen(rest) + 1);
    return *copy ? copy : text;
}

const char *without_run_numbers(const struct run_number *table, struct run_number_choice choice,
                                const char *text, struct arena *arena)
{
    for (const struct run_number *row = table; text && row && row->digits; row++)
        if ((row->context || !choice.needs_context) &&
            (!row->is_identity || choice.with_identities))
            text = without_row(row, text, arena);
    return text;
}
