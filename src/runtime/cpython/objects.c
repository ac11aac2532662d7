// Types are told by their names and flags, and not by the addresses of PyCode_Type and its like: a
// program that embeds Python may have had those copied into its own data.
#include "runtime/cpython/cpython.h"

#include "base/text.h"

enum { MAX_TEXT_LENGTH = 4096, MAX_BYTES = 16 << 20, FLAG_UNICODE_SUBCLASS = 1 << 28 };

static bool has_type(struct cpython *python, uint64_t object, const char *name, uint64_t *known)
{
    uint64_t type = cpython_word(python, object + python->layout.object_type);
    char text[sizeof "bytes"];
    if (!*known &&
        remote_memory_read_text(python->memory,
                                cpython_word(python, type + python->layout.type_name), text,
                                sizeof text) &&
        text_equal(text, name))
        *known = type;
    return type && type == *known;
}

bool cpython_is_code(struct cpython *python, uint64_t object)
{
    return has_type(python, object, "code", &python->code_type);
}

bool cpython_bytes_size(struct cpython *python, uint64_t object, uint32_t *ret)
{
    uint64_t size = cpython_word(python, object + python->layout.object_size);
    *ret = (uint32_t)size;
    return size <= MAX_BYTES && has_type(python, object, "bytes", &python->bytes_type);
}

bool cpython_read_bytes(struct cpython *python, uint64_t object, struct buffer *ret)
{
    uint32_t size;
    if (!cpython_bytes_size(python, object, &size))
        return false;
    ret->count = 0;
    vec_reserve(ret, size);
    ret->count = size;
    return remote_memory_read(python->memory, object + python->layout.bytes_data, ret->items, size);
}

static bool is_text(struct cpython *python, uint64_t object)
{
    const struct cpython_layout *layout = &python->layout;
    return has_type(python, object, "str", &python->text_type) ||
           cpython_word(python,
                        cpython_word(python, object + layout->object_type) + layout->type_flags) &
               FLAG_UNICODE_SUBCLASS;
}

// A file name's bytes that are no UTF-8 are held as lone surrogates (PEP 383).
static void append_character(struct buffer *out, uint32_t point)
{
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        buffer_u8(out, (uint8_t)point);
        return;
    }
    unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    buffer_u8(out, (uint8_t)(0xff80 >> more | point >> 6 * more));
    while (more--)
        buffer_u8(out, 0x80 | (point >> 6 * more & 0x3f));
}

// state = ... bytes_per_character:u3 is_compact:u1 is_ascii:u1 ...
const char *cpython_read_text(struct cpython *python, uint64_t object, struct buffer *buffer)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t length = cpython_word(python, object + layout->text_length);
    uint32_t state = remote_u32(python->memory, object + layout->text_state);
    state >>= layout->text_kind_shift;
    size_t width = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    if (!is_text(python, object) || length > INT32_MAX || (width != 1 && width != 2 && width != 4))
        return NULL;
    uint64_t data = !is_compact ? cpython_word(python, object + layout->text_compact_data)
                    : is_ascii  ? object + layout->text_ascii_data
                                : object + layout->text_compact_data;
    uint8_t raw[MAX_TEXT_LENGTH * sizeof(uint32_t)];
    size_t size = (size_t)MIN(length, (uint64_t)MAX_TEXT_LENGTH) * width;
    if (!remote_memory_read(python->memory, data, raw, size))
        return NULL;
    buffer->count = 0;
    if (is_ascii) {
        buffer_bytes(buffer, raw, size);
        return buffer_text(buffer);
    }
    for (const uint8_t *at = raw; at < raw + size; at += width)
        append_character(buffer, width == 1   ? *at
                                 : width == 2 ? load_u16(at, false)
                                              : load_u32(at, false));
    return buffer_text(buffer);
}
