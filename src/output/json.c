#include "output/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static bool is_plain(unsigned char c)
{
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\' && c != '<';
}

static void put_text(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        size_t length = 0;
        while (is_plain((unsigned char)text[length]))
            length++;
        uint32_t point = 'a';
        if (!length)
            length = utf8_decode(text, &point);
        if (!length)
            fputs_unlocked("\\ufffd", out);
        else if (point == '"' || point == '\\')
            fprintf(out, "\\%c", (int)point);
        else if (point == '<' || is_control_character(point))
            fprintf(out, "\\u%04x", (unsigned)point);
        else
            fwrite_unlocked(text, 1, length, out);
        text += length ? length : 1;
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (key) {
        put_text(json->out, key);
        putc_unlocked(':', json->out);
    }
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->needs_comma = false;
    json->depth++;
}

static void close_bracket(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
    if (!--json->depth)
        putc_unlocked('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        put_text(json->out, value);
    else
        fputs_unlocked("null", json->out);
}

void json_optional(struct json *json, const char *key, const char *value)
{
    if (value)
        json_string(json, key, value);
}

// By hand, because exports write millions of numbers and printf is slow.
static void put_number(struct json *json, const char *key, bool is_negative, uint64_t magnitude)
{
    char digits[24], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (is_negative)
        *--first = '-';
    begin_value(json, key);
    while (first < digits + sizeof digits)
        putc_unlocked(*first++, json->out);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    put_number(json, key, false, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    put_number(json, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->out, "%.15g", value);
    else
        fputs_unlocked("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs_unlocked(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    char text[sizeof "0x" + 2 * sizeof address];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_string(json, key, text);
}

void json_strings(struct json *json, const char *key, const struct string_pool *pool)
{
    json_array (json, key)
        vec_each (text, &pool->strings)
            json_string(json, NULL, *text);
}
