// The names of functions that get theirs only when they run. V8 has none for these, or that of the
// variable which holds their object, but the source around them tells.
#include "runtime/v8/engine.h"

#include "base/text.h"

#include <ctype.h>

enum { WINDOW_UNITS = 128, NOT_PLAIN = 0x7f };

// As bytes, with NOT_PLAIN for all that is no ASCII.
static bool read_window(struct v8 *v8, uint64_t source, uint32_t from, uint32_t count, char *ret)
{
    uint16_t units[WINDOW_UNITS];
    if (!v8_read_units(v8, source, from, count, units))
        return false;
    for (uint32_t i = 0; i < count; i++)
        ret[i] = (char)(units[i] ? MIN(units[i], NOT_PLAIN) : NOT_PLAIN);
    ret[count] = '\0';
    return true;
}

static void cut_any_of(char *text, const char *characters)
{
    for (size_t end = strlen(text); end && strchr(characters, text[end - 1]);)
        text[--end] = '\0';
}

// Cuts the word off the end, with the spaces before it.
static bool cut_word(char *text, const char *word)
{
    if (!ends_with(text, word))
        return false;
    text[strlen(text) - strlen(word)] = '\0';
    cut_any_of(text, " ");
    return true;
}

static bool is_plain(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isprint((unsigned char)text[i]) || text[i] == '\\')
            return false;
    return length;
}

// `[key](` or `{ [key]: function (`. Without the brace or a comma, a colon may be a conditional's.
static const char *computed_key(struct v8 *v8, char *before)
{
    bool is_property = cut_word(before, ":");
    char *key = strrchr(before, '[');
    const char *end = key ? strchr(key, ']') : NULL;
    if (!end || end[1] || !is_plain(key, strlen(key)))
        return NULL;
    AUTO_FREE char *name = xstrdup(key);
    *key = '\0';
    cut_any_of(before, " \t\r\n");
    return !is_property || ends_with(before, "{") || ends_with(before, ",")
               ? pool_text(&v8->strings, name)
               : NULL;
}

// `__name(() => {}, "name")`, as esbuild writes it for tsx and for bundles that keep their names.
static const char *kept_name(struct v8 *v8, uint64_t source, char *before, uint32_t end)
{
    cut_any_of(before, "0123456789");
    char after[WINDOW_UNITS + 1];
    uint32_t length = v8_string_length(v8, source);
    if (!ends_with(before, "__name") || end >= length ||
        !read_window(v8, source, end, MIN(length - end, WINDOW_UNITS), after) || *after != ',')
        return NULL;
    const char *name = after_prefix(after + 1 + strspn(after + 1, " "), "\"");
    size_t size = name ? strcspn(name, "\"") : 0;
    return is_plain(name, size) && starts_with(name + size, "\")")
               ? pool_slice(&v8->strings, name, size)
               : NULL;
}

const char *v8_written_name(struct v8 *v8, uint64_t source, uint32_t start, uint32_t end)
{
    char before[WINDOW_UNITS + 1];
    uint32_t count = MIN(start, WINDOW_UNITS);
    if (!read_window(v8, source, start - count, count, before))
        return NULL;
    cut_any_of(before, " *");
    cut_word(before, "function");
    cut_word(before, "async");
    return cut_word(before, "(") ? kept_name(v8, source, before, end) : computed_key(v8, before);
}
