#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

int compare_text(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : (a ? 1 : -1);
}

bool path_is_windows(const char *path)
{
    return path[0] == '\\' || (path[0] && starts_with(path + 1, ":\\"));
}

const char *path_basename(const char *path)
{
    if (path_is_windows(path))
        path = strrchr(path, '\\') + 1;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

bool parse_decimal(const char *text, uint64_t *ret)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, 10);
    return !*end && !errno;
}

struct unit {
    const char *suffix;
    double scale;
};

static bool parse_scaled(const char *text, const struct unit *units, size_t count, uint64_t *ret)
{
    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;
    char *end;
    double value = strtod(text, &end);
    for (size_t i = 0; i < count && end != text; i++) {
        double scaled = value * units[i].scale + 0.5;
        if (text_equal(end, units[i].suffix) && scaled < 1.8e19) {
            *ret = (uint64_t)scaled;
            return true;
        }
    }
    return false;
}

bool parse_duration(const char *text, uint64_t *ret_ns)
{
    static const struct unit units[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},  {"ms", 1e6},
                                        {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    return parse_scaled(text, units, COUNT_OF(units), ret_ns);
}

bool parse_size(const char *text, uint64_t *ret_bytes)
{
    static const struct unit units[] = {
        {"", 1}, {"k", 1 << 10}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}};
    return parse_scaled(text, units, COUNT_OF(units), ret_bytes);
}

locale_t utf8_locale(void)
{
    static locale_t locale;
    static bool has_looked;
    locale = has_looked ? locale : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    has_looked = true;
    return locale;
}

size_t utf8_decode(const char *text, uint32_t *ret_code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) {
        *ret_code_point = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *ret_code_point = value;
    return length;
}

bool is_control_character(uint32_t point)
{
    return point < ' ' || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

void escape_text(struct buffer *ret, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] < 0x7f)
            plain++;
        buffer_bytes(ret, text, plain);
        text += plain;
        if (!*text)
            break;
        uint32_t point;
        size_t length = utf8_decode(text, &point);
        if (!length || (point < 0x80 && is_control_character(point)))
            buffer_format(ret, "\\x%02x", (unsigned char)*text);
        else if (is_control_character(point))
            buffer_format(ret, "\\u%04" PRIx32, point);
        else
            buffer_bytes(ret, text, length);
        text += length ? length : 1;
    }
}
