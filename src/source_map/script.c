#include "source_map/script.h"

#include "base/text.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

// How many segments before a function's parameters its name, or its class's, is looked for.
enum { FUNCTION_NAME_REACH = 8, CLASS_NAME_REACH = 4096 };
// A name has a segment, so parameters this far into one follow none.
enum { MAX_COLUMNS_INTO_SEGMENT = 4096 };

char *script_map_url(struct script *script)
{
    static const char key[] = " sourceMappingURL=";
    const char *start = buffer_text(&script->bytes), *end = start + script->bytes.count;
    // Only comments may follow it: an earlier one belongs to a bundled file, or lies in a string.
    while (end > start) {
        const char *line = memrchr(start, '\n', (size_t)(end - start));
        const char *first = line ? line + 1 : start;
        const char *found = memmem(first, (size_t)(end - first), key, strlen(key));
        if (found && found - first >= 3 && found[-3] == '/' && strchr("/*", found[-2]) &&
            strchr("#@", found[-1])) {
            const char *url = found + strlen(key);
            size_t length = strcspn(url, found[-2] == '*' ? "*\"'`" BLANKS : "\"'`" BLANKS);
            const char *rest = url + length + strspn(url + length, " \t\r*/");
            return length > 0 && rest == end ? xstrndup(url, length) : NULL;
        }
        first += strspn(first, " \t\r");
        if (first < end && !starts_with(first, "//") && !starts_with(first, "/*"))
            break;
        end = line ? line : start;
    }
    return NULL;
}

bool script_has_byte_order_mark(const struct script *script)
{
    return script->bytes.count >= 3 && memcmp(script->bytes.items, BYTE_ORDER_MARK, 3) == 0;
}

// Moves `*place` on to `target`, or as near as the text allows, and returns where that is.
static const char *advance(const char *text, struct text_place *place, struct text_place target)
{
    while (*text && (place->line < target.line || place->column < target.column)) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(text, &code_point);
        if (code_point == '\n' || code_point == '\r' || code_point == 0x2028 ||
            code_point == 0x2029) {
            if (place->line >= target.line)
                break;
            length += code_point == '\r' && text[1] == '\n';
            *place = (struct text_place){place->line + 1, 0};
        } else {
            place->column += code_point > 0xffff ? 2 : 1;
        }
        text += length ? length : 1;
    }
    return text;
}

void script_locate_segments(struct script *script)
{
    const char *start = buffer_text(&script->bytes);
    const char *at = start + (script_has_byte_order_mark(script) ? strlen(BYTE_ORDER_MARK) : 0);
    struct text_place place = {0};
    vec_each (segment, &script->table.segments) {
        at = advance(at, &place, segment->generated);
        vec_push(&script->segment_offsets, (uint32_t)(at - start));
    }
}

static bool is_identifier_byte(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

// What follows the word and any blanks, or NULL if the text starts otherwise.
static const char *after_word(const char *text, const char *word)
{
    const char *rest = after_prefix(text, word);
    if (!rest || (is_identifier_byte(rest[-1]) && is_identifier_byte(*rest)))
        return NULL;
    return rest + strspn(rest, BLANKS);
}

static bool follows_word(const char *start, const char *at, const char *word)
{
    while (at > start && isspace((uint8_t)at[-1]))
        at--;
    return (size_t)(at - start) >= strlen(word) && starts_with(at - strlen(word), word);
}

// function = NAME [("=" | ":") ["async"] ["function" ["*"]]] parameters
// The engine puts an async arrow at its "async", and a minifier may drop an arrow's parentheses.
static bool leads_to_parameters(const char *after_name, const char *parameters)
{
    static const char *const between[] = {"=", ":", "async", "function", "*"};
    const char *at = after_name;
    for (size_t i = 0; i < COUNT_OF(between) && at != parameters; i++) {
        const char *rest = after_word(at, between[i]);
        at = rest ? rest : at;
    }
    return at == parameters;
}

// class = "class" NAME | NAME "=" "class"
static bool names_class(const char *start, const char *name, const char *after_name)
{
    const char *value = after_word(after_name, "=");
    return follows_word(start, name, "class") || (value && after_word(value, "class"));
}

const char *script_original_name(const struct script *script, const char *name,
                                 struct text_place place)
{
    const struct map_segment *holder = map_table_find(&script->table, place);
    if (!holder || !*name || place.column - holder->generated.column > MAX_COLUMNS_INTO_SEGMENT)
        return NULL;
    size_t last = (size_t)(holder - script->table.segments.items);
    const char *start = (const char *)script->bytes.items;
    struct text_place from = holder->generated;
    const char *parameters = advance(start + script->segment_offsets.items[last], &from, place);
    bool is_constructor = follows_word(start, parameters, "constructor");
    size_t reach = is_constructor ? CLASS_NAME_REACH : FUNCTION_NAME_REACH;
    for (size_t back = 0; back <= last && back < reach; back++) {
        const char *candidate = start + script->segment_offsets.items[last - back];
        const char *rest = after_word(candidate, name);
        if (rest && (is_constructor ? names_class(start, candidate, rest)
                                    : leads_to_parameters(rest, parameters))) {
            uint32_t original = script->table.segments.items[last - back].name;
            return original == NO_ID ? NULL : script->table.names.items[original];
        }
    }
    return NULL;
}
