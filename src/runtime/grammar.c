#include "runtime/grammar.h"

const char *take_tier_mark(const struct tier_mark *marks, const char *text, struct parsed_name *ret)
{
    for (const struct tier_mark *mark = marks; mark->text; mark++) {
        const char *rest = mark->text[0] == text[0] ? after_prefix(text, mark->text) : NULL;
        if (rest) {
            ret->tier = mark->tier;
            ret->tier_word = mark->word;
            return rest;
        }
    }
    return NULL;
}

bool cut_suffix(struct slice *slice, const char *suffix)
{
    size_t length = strlen(suffix);
    if (length > slice->length || memcmp(slice_end(*slice) - length, suffix, length) != 0)
        return false;
    slice->length -= length;
    return true;
}

bool cut_number(struct slice *slice, char separator, uint32_t *ret)
{
    enum { MOST_DIGITS = 9 }; // always fits
    size_t start = slice->length;
    while (start > 0 && slice->text[start - 1] >= '0' && slice->text[start - 1] <= '9')
        start--;
    size_t digits = slice->length - start;
    if (digits == 0 || digits > MOST_DIGITS || start == 0 || slice->text[start - 1] != separator)
        return false;
    *ret = 0;
    for (size_t i = start; i < slice->length; i++)
        *ret = *ret * 10 + (uint32_t)(slice->text[i] - '0');
    slice->length = start - 1;
    return true;
}

bool cut_line_and_column(struct slice *slice, struct parsed_name *ret)
{
    struct slice rest = *slice;
    uint32_t line, column;
    if (!cut_number(&rest, ':', &column) || !cut_number(&rest, ':', &line))
        return false;
    *slice = rest;
    ret->line = line;
    ret->column = column;
    return true;
}

const char *start_of_arguments(const char *text)
{
    const char *close = strrchr(text, ')');
    for (size_t at = close ? (size_t)(close - text) : 0, depth = 1; at--;) {
        depth += text[at] == ')';
        if (text[at] == '(' && !--depth)
            return text + at;
    }
    return strchr(text, '(');
}
