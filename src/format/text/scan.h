// Pieces of a line of text, which point into the file and are not terminated.
#pragma once

#include "base/string_pool.h"

struct piece {
    const char *at, *end;
};

static inline size_t piece_length(struct piece text)
{
    return (size_t)(text.end - text.at);
}

static inline bool is_empty(struct piece text)
{
    return text.at == text.end;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct piece trimmed(struct piece text)
{
    while (text.at < text.end && is_blank(*text.at))
        text.at++;
    while (text.at < text.end && is_blank(text.end[-1]))
        text.end--;
    return text;
}

// Each `take_` removes what it matches from the text, and leaves it alone otherwise.
static inline bool take_prefix(struct piece *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!length) // a piece that was never set has no pointer to compare
        return true;
    if (piece_length(*text) < length || memcmp(text->at, prefix, length) != 0)
        return false;
    text->at += length;
    return true;
}

static inline bool take_suffix(struct piece *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (piece_length(*text) < length || memcmp(text->end - length, suffix, length) != 0)
        return false;
    text->end -= length;
    return true;
}

static inline bool piece_is(struct piece text, const char *word)
{
    return take_prefix(&text, word) && is_empty(text);
}

// Where `needle` starts, or NULL.
static inline const char *piece_find(struct piece text, const char *needle)
{
    return memmem(text.at, piece_length(text), needle, strlen(needle));
}

static inline struct piece take_word(struct piece *text)
{
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
    const char *start = text->at;
    while (text->at < text->end && !is_blank(*text->at))
        text->at++;
    return (struct piece){start, text->at};
}

static inline struct piece take_last_word(struct piece *text)
{
    while (text->at < text->end && is_blank(text->end[-1]))
        text->end--;
    const char *end = text->end;
    while (text->at < text->end && !is_blank(text->end[-1]))
        text->end--;
    return (struct piece){text->end, end};
}

static inline bool take_decimal(struct piece *text, uint64_t *ret)
{
    const char *at = text->at;
    uint64_t value = 0;
    for (; at < text->end && is_digit(*at); at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return false;
    if (at == text->at)
        return false;
    text->at = at;
    *ret = value;
    return true;
}

// -1 for no digit.
static inline int hex_digit(char c)
{
    return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

// In lower case, as perf writes it, and without 0x.
static inline bool take_hex(struct piece *text, uint64_t *ret)
{
    const char *at = text->at;
    uint64_t value = 0;
    for (; at < text->end && hex_digit(*at) >= 0; at++)
        value = value << 4 | (uint64_t)hex_digit(*at);
    if (at == text->at || at - text->at > 16)
        return false;
    text->at = at;
    *ret = value;
    return true;
}

static inline bool is_decimal(struct piece text, uint64_t *ret)
{
    return take_decimal(&text, ret) && is_empty(text);
}

static inline bool is_hex(struct piece text, uint64_t *ret)
{
    return take_hex(&text, ret) && is_empty(text);
}

// A process or thread id, which is -1 for the kernel and for a thread that has ended.
static inline bool take_id(struct piece *text, uint32_t *ret)
{
    uint64_t value = UINT32_MAX;
    if (!take_prefix(text, "-1") && (!take_decimal(text, &value) || value > UINT32_MAX))
        return false;
    *ret = (uint32_t)value;
    return true;
}

static inline bool has_nul(struct piece text)
{
    return memchr(text.at, 0, piece_length(text)) != NULL;
}

// A name is cut where that of JIT code would be.
static inline const char *pool_piece(struct string_pool *pool, struct piece text)
{
    enum { MAX_NAME_BYTES = 1 << 20 };
    return pool_slice(pool, text.at, strnlen(text.at, MIN(piece_length(text), MAX_NAME_BYTES)));
}
