#include "push/credentials.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_FILE_BYTES = 64 * 1024, TELLING_BYTES = 8 };

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static const char *trim(const char *start, const char *end, struct string_pool *strings)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return pool_slice(strings, start, (size_t)(end - start));
}

// NULL if the line is no header.
static const char *parse_header(const char *line, struct string_pool *strings)
{
    const char *colon = strchr(line, ':');
    if (!colon)
        return NULL;
    const char *name = trim(line, colon, strings);
    const char *value = trim(colon + 1, colon + strlen(colon), strings);
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return NULL;
    for (const char *at = value; *at; at++)
        if (!isprint((unsigned char)*at) && *at != '\t')
            return NULL;
    return *name && *value ? pool_format(strings, "%s: %s", name, value) : NULL;
}

static bool parse_headers(const char *text, const char *source, header_vec *ret,
                          struct string_pool *strings, struct error *err)
{
    if (starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (unsigned number = 1; *text; number++) {
        const char *end = text + strcspn(text, "\r\n");
        const char *line = trim(text, end, strings);
        text = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        if (!*line || *line == '#')
            continue;
        const char *header = parse_header(line, strings);
        if (!header)
            return fail(err, ERR_MALFORMED,
                        "%s: line %u is no header; write it in ASCII, as in `Authorization: Bearer "
                        "TOKEN`",
                        source, number);
        vec_push(ret, header);
    }
    return true;
}

bool credentials_read(const struct credentials *credentials, header_vec *ret,
                      struct string_pool *strings, struct error *err)
{
    if (credentials->text && !parse_headers(credentials->text, HEADERS_VARIABLE, ret, strings, err))
        return false;
    const char *path = credentials->path;
    if (!path)
        return true;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, MAX_FILE_BYTES, &text, err))
        return false;
    if (strlen(buffer_text(&text)) != text.count)
        return fail(err, ERR_MALFORMED, "%s: is not plain text; save it as UTF-8", path);
    size_t earlier = ret->count;
    // It may be empty for a moment while it is rewritten, and the request would then be refused.
    return parse_headers(buffer_text(&text), path, ret, strings, err) &&
           (ret->count > earlier || fail(err, ERR_MALFORMED, "%s: has no header", path));
}

// The secret is the last word, as in "Bearer TOKEN". A message may have only its start.
bool quotes_a_header(const char *message, const header_vec *headers)
{
    vec_each (header, headers) {
        const char *word = strrchr(*header, ' ') + 1;
        if (memmem(message, strlen(message), word, strnlen(word, TELLING_BYTES)))
            return true;
    }
    return false;
}
