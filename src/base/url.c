#include "base/url.h"

#include "base/text.h"

#include <ctype.h>

int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

static bool decode_base64(const char *text, struct buffer *ret)
{
    unsigned bits = 0, count = 0;
    for (; *text && *text != '='; text++) {
        int digit = base64_digit(*text);
        if (digit < 0)
            return false;
        bits = bits << 6 | (unsigned)digit;
        count += 6;
        if (count >= 8) {
            count -= 8;
            vec_push(ret, (uint8_t)(bits >> count));
        }
    }
    return true;
}

// A percent sign that starts no escape stands for itself, since not every tool escapes names.
static void decode_percent(const char *text, size_t length, struct buffer *ret)
{
    for (size_t i = 0; i < length; i++) {
        long escaped = 0;
        if (text[i] == '%' && length - i > 2 && isxdigit((uint8_t)text[i + 1]) &&
            isxdigit((uint8_t)text[i + 2]))
            escaped = strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
        buffer_u8(ret, escaped ? (uint8_t)escaped : (uint8_t)text[i]);
        i += escaped ? 2 : 0;
    }
}

// data URL = "data:" media-type [";base64"] "," content
bool url_decode_data(const char *url, struct buffer *ret)
{
    static const char marker[] = ";base64,";
    const char *comma = strchr(url, ',');
    if (!comma)
        return false;
    const char *content = comma + 1;
    if (memmem(url, (size_t)(content - url), marker, strlen(marker)))
        return decode_base64(content, ret);
    decode_percent(content, strlen(content), ret);
    return true;
}

bool url_has_scheme(const char *url)
{
    size_t length = 0;
    while (isalnum((uint8_t)url[length]) || url[length] == '+' || url[length] == '-')
        length++;
    return length > 0 && url[length] == ':';
}

static char *without_dots(const char *path)
{
    char *result = xmalloc(strlen(path) + 2);
    size_t end = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && starts_with(path, "..")) {
            while (end > 0 && result[--end] != '/')
                continue;
        } else if (length != 1 || *path != '.') {
            result[end++] = '/';
            memcpy(result + end, path, length);
            end += length;
        }
        path += length;
    }
    result[end] = 0;
    return result;
}

char *url_to_path(const char *url, const char *directory)
{
    if (starts_with(url, "file:///"))
        url += strlen("file://");
    else if (url_has_scheme(url) || starts_with(url, "//"))
        return NULL;
    CLEANUP(buffer_free) struct buffer path = {0};
    if (*url != '/')
        buffer_format(&path, "%s/", directory);
    decode_percent(url, strcspn(url, "?"), &path);
    return without_dots(buffer_text(&path));
}

char *file_url_to_path(const char *url)
{
    const char *rest = after_prefix(url, "file://");
    if (!rest || *rest != '/')
        return NULL;
    bool has_drive = isalpha((uint8_t)rest[1]) && starts_with(rest + 2, ":/");
    CLEANUP(buffer_free) struct buffer path = {0};
    decode_percent(rest + has_drive, strcspn(rest + has_drive, "?#"), &path);
    vec_each (byte, &path)
        if (has_drive && *byte == '/')
            *byte = '\\';
    return xstrdup(buffer_text(&path));
}
