#include "binary/windows/breakpad.h"

#include "base/text.h"

#include <ctype.h>

// A public symbol has no size. It reaches to the next symbol, and at most this far.
enum { MAX_PUBLIC_BYTES = 1 << 16, MAX_LINE_BYTES = 1 << 16 };

static const char *copy_line(const uint8_t *bytes, size_t size, struct buffer *line)
{
    line->count = 0;
    buffer_bytes(line, bytes, MIN(size - (size && bytes[size - 1] == '\r'), MAX_LINE_BYTES));
    return buffer_text(line);
}

static const char *after_word(const char *text)
{
    const char *space = text ? strchr(text, ' ') : NULL;
    return space ? space + 1 : NULL;
}

// "MODULE " SYSTEM " " ARCHITECTURE " " ID " " NAME
char *breakpad_id(const struct mapped_file *file)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    const uint8_t *end = memchr(file->data, '\n', file->size);
    const char *text = copy_line(file->data, end ? (size_t)(end - file->data) : 0, &line);
    const char *id = after_word(after_word(after_prefix(text, "MODULE ")));
    return id ? xstrndup(id, strcspn(id, " ")) : NULL;
}

// What follows the number and its space; NULL if they are not there, or `text` is NULL.
static const char *take_hex(const char *text, uint64_t *ret)
{
    if (!text || !isxdigit((unsigned char)*text))
        return NULL;
    char *end;
    *ret = strtoull(text, &end, 16);
    return *ret <= UINT32_MAX ? after_prefix(end, " ") : NULL;
}

// "FUNC " ["m "] ADDRESS " " SIZE " " PARAMETER_SIZE " " NAME
// "PUBLIC " ["m "] ADDRESS " " PARAMETER_SIZE " " NAME
static bool add_symbol(const char *line, struct symbol_table *table)
{
    bool is_function = *line == 'F';
    const char *text = after_word(line);
    if (text && starts_with(text, "m "))
        text += 2;
    uint64_t address = 0, size = MAX_PUBLIC_BYTES, parameter_size;
    text = take_hex(text, &address);
    text = take_hex(is_function ? take_hex(text, &size) : text, &parameter_size);
    if (!text || !*text || table->own_strings.count > UINT32_MAX)
        return false;
    struct raw_symbol symbol = {.svma = address, .size = (uint32_t)size, .has_size = is_function};
    symbol_table_add(table, symbol, text);
    return true;
}

static bool line_starts_with(const uint8_t *line, size_t size, const char *word)
{
    return size >= strlen(word) && memcmp(line, word, strlen(word)) == 0;
}

void breakpad_symbols(const struct mapped_file *file, const char *path, struct warnings *warnings,
                      struct symbol_table *table)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    size_t number = 0, first_bad = 0;
    for (size_t offset = 0, size; offset < file->size; offset += size + 1) {
        const uint8_t *start = file->data + offset, *end = memchr(start, '\n', file->size - offset);
        size = end ? (size_t)(end - start) : file->size - offset;
        number++;
        if (!line_starts_with(start, size, "FUNC ") && !line_starts_with(start, size, "PUBLIC "))
            continue;
        bool is_used = end && add_symbol(copy_line(start, size, &line), table);
        if (!is_used && !first_bad)
            first_bad = number;
    }
    if (first_bad)
        warn_of(warnings, "%s: line %zu is malformed or cut short; such lines are not used", path,
                first_bad);
    symbol_table_finish(table);
}
