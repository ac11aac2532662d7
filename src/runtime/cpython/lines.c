// CPython describes these in Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
#include "runtime/cpython/lines.h"

#include "runtime/cpython/layout.h"

enum { CODE_UNIT_BYTES = 2, NO_LINE = 0 };

static void add_line(struct cpython_lines *lines, uint32_t position, uint32_t line)
{
    if (lines->entries.count && vec_last(&lines->entries).position == position)
        lines->entries.count--;
    if (line > INT32_MAX)
        line = NO_LINE;
    if (!lines->entries.count || vec_last(&lines->entries).line != line)
        vec_push(&lines->entries, (struct heap_line){.position = position, .line = line});
}

// 3.9: entry = bytes_to_skip:u8 line_delta:s8
static void decode_increments(struct cursor *table, uint32_t line, struct cpython_lines *ret)
{
    add_line(ret, 0, line);
    for (uint32_t offset = 0; cursor_left(table);) {
        offset += cursor_u8(table);
        line += (uint32_t)(int8_t)cursor_u8(table);
        add_line(ret, offset / CODE_UNIT_BYTES, line);
    }
}

// 3.10: entry = bytes_covered:u8 line_delta:s8, where the lowest delta means no line
static void decode_ranges(struct cursor *table, uint32_t line, struct cpython_lines *ret)
{
    for (uint32_t offset = 0; cursor_left(table);) {
        uint8_t covered = cursor_u8(table);
        int8_t delta = (int8_t)cursor_u8(table);
        line += delta == INT8_MIN ? 0 : (uint32_t)delta;
        add_line(ret, offset / CODE_UNIT_BYTES, delta == INT8_MIN ? NO_LINE : line);
        offset += covered;
    }
}

// Six bits a byte, the lowest first; the seventh says that more follow.
static uint32_t take_unsigned(struct cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        uint8_t byte = cursor_u8(table);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64))
            return value;
    }
    table->failed = true;
    return 0;
}

static uint32_t take_signed(struct cursor *table)
{
    uint32_t value = take_unsigned(table);
    return value & 1 ? -(value >> 1) : value >> 1;
}

enum { KIND_ONE_LINE = 10, KIND_NO_COLUMNS = 13, KIND_LONG = 14, KIND_NONE = 15 };

struct location {
    uint32_t line_delta;
    uint32_t column; // from 1; 0 if it has none, or covers no text
};

static struct location take_location(struct cursor *table, unsigned kind)
{
    if (kind == KIND_NONE)
        return (struct location){0};
    if (kind == KIND_NO_COLUMNS)
        return (struct location){.line_delta = take_signed(table)};
    if (kind == KIND_LONG) {
        uint32_t line_delta = take_signed(table), more_lines = take_unsigned(table);
        uint32_t start = take_unsigned(table), end = take_unsigned(table);
        return (struct location){line_delta, more_lines || end > start ? start : 0};
    }
    if (kind >= KIND_ONE_LINE) {
        uint32_t start = cursor_u8(table), end = cursor_u8(table);
        return (struct location){kind - KIND_ONE_LINE, end > start ? start + 1 : 0};
    }
    uint32_t columns = cursor_u8(table);
    return (struct location){.column = columns & 15 ? kind * 8 + (columns >> 4) + 1 : 0};
}

// From 3.11: entry = 1:u1 kind:u4 units_less_one:u3 location
static void decode_locations(struct cursor *table, uint32_t first_line, struct cpython_lines *ret)
{
    for (uint32_t position = 0, line = first_line; cursor_left(table);) {
        uint8_t head = cursor_u8(table);
        unsigned kind = head >> 3 & 15;
        table->failed |= !(head & 0x80);
        struct location location = take_location(table, kind);
        line += location.line_delta;
        add_line(ret, position, kind == KIND_NONE ? NO_LINE : line);
        position += (head & 7u) + 1;
        if (line == first_line && location.column &&
            (!ret->first_column || location.column < ret->first_column))
            ret->first_column = location.column;
    }
}

bool cpython_decode_lines(uint32_t version, struct cursor table, uint32_t first_line,
                          struct cpython_lines *ret)
{
    ret->entries.count = ret->first_column = 0;
    if (version < CPYTHON(10))
        decode_increments(&table, first_line, ret);
    else if (version < CPYTHON(11))
        decode_ranges(&table, first_line, ret);
    else
        decode_locations(&table, first_line, ret);
    return !table.failed;
}
