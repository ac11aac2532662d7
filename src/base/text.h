// Small helpers for strings and paths.
#pragma once

#include "base/buffer.h"

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// What follows `prefix`, or NULL if `text` starts otherwise.
static inline const char *after_prefix(const char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

bool ends_with(const char *text, const char *suffix);
int compare_text(const char *a, const char *b); // Like strcmp, with NULL first.

bool path_is_windows(const char *path); // It starts with a backslash, or a drive and a backslash.
const char *path_basename(const char *path);
char *path_directory(const char *path); // The caller frees it. "." if the path names none.

// All of `text` must be the number, without sign or blanks.
bool parse_decimal(const char *text, uint64_t *ret);
// "1.5", "200ms", "10s", "2m", "1h"; seconds if no unit is given.
bool parse_duration(const char *text, uint64_t *ret_ns);
// "4096", "64K", "2M", "1G".
bool parse_size(const char *text, uint64_t *ret_bytes);

// The length of the well-formed UTF-8 sequence that starts `text`, or 0 if there is none.
size_t utf8_decode(const char *text, uint32_t *ret_code_point);
// Also those that reorder or break the text around them.
bool is_control_character(uint32_t point);
// Appends `text` with control characters and bad UTF-8 spelled out, as in \x1b.
void escape_text(struct buffer *ret, const char *text);
// For `uselocale`, which ignores the NULL of a machine that has none. One thread at a time.
locale_t utf8_locale(void);
