// The tables that lead from bytecodes and instructions to places in a script.
#include "runtime/v8/engine.h"

#include "base/search.h"
#include "base/sort.h"

enum { WIDE = 0, EXTRA_WIDE = 1 };

// is_external:1 source+1:30 inlining+1:16, from the lowest bit
struct v8_position v8_unpack_position(uint64_t packed)
{
    return (struct v8_position){.source = packed & 1 ? NO_ID : (packed >> 1 & 0x3fffffff) - 1,
                                .scope = (packed >> 31 & 0xffff) - 1};
}

static uint64_t from_zigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

// entry = offset_step position_step, both varints. The first also holds flags: in its sign, or in
// its two lowest bits. Offsets start at -1, for the entry to a function.
bool v8_decode_positions(const struct v8_release *release, const struct buffer *table,
                         position_vec *ret)
{
    int64_t offset = -1;
    uint64_t packed = 0;
    for (struct cursor c = cursor_over(table->items, table->count, false); cursor_left(&c);) {
        offset += (uint32_t)cursor_varint(&c) >> (release->positions_have_flags ? 2 : 1);
        packed += from_zigzag(cursor_varint(&c));
        if (c.failed || offset > INT32_MAX) {
            ret->count = 0;
            return false;
        }
        struct v8_position position = v8_unpack_position(packed);
        position.offset = (uint32_t)MAX(offset, 0);
        ret->count -= ret->count && vec_last(ret).offset == position.offset;
        vec_push(ret, position);
    }
    return true;
}

// Slow paths, such as write barriers, lie between the last position and `end`, and the table does
// not know them. Each gets the position of the jump that leads to it.
void v8_place_slow_paths(const struct v8 *v8, struct v8_code *code, uint32_t end)
{
    uint32_t last = vec_last(&code->positions).offset;
    AUTO_VEC VEC(struct sort_entry) paths = {0};
    for (uint32_t at = 1, index = 0; at <= MIN(last, end); at++) {
        while (index + 1 < code->positions.count && code->positions.items[index + 1].offset < at)
            index++;
        uint32_t target = v8_jump_target(v8, code, at);
        if (target > last && target < end)
            vec_push(&paths, (struct sort_entry){target, index});
    }
    sort_by_key(paths.items, paths.count);
    vec_each (path, &paths) {
        struct v8_position position = code->positions.items[path->id];
        position.offset = (uint32_t)path->key;
        if (position.offset > vec_last(&code->positions).offset)
            vec_push(&code->positions, position);
    }
    if (end > vec_last(&code->positions).offset)
        vec_push(&code->positions, (struct v8_position){end, NO_ID, NO_ID});
}

uint32_t v8_source_at(const struct v8_function *function, int64_t bytecode_offset)
{
    const struct v8_code *code = function->interpreted;
    if (bytecode_offset < 0)
        return function->start;
    if (!code || bytecode_offset >= code->size - ENTRY_POSITION)
        return NO_ID;
    const struct v8_position *positions = code->positions.items;
    size_t count = count_before(i, code->positions.count, positions[i].offset <= bytecode_offset);
    return count ? positions[count - 1].source : NO_ID;
}

// With its prefix; or 0.
static uint32_t bytecode_size(const struct v8_layout *layout, const uint8_t *bytes, size_t left)
{
    unsigned scale = bytes[0] == WIDE ? 1 : bytes[0] == EXTRA_WIDE ? 2 : 0;
    if (scale && left < 2)
        return 0;
    uint8_t opcode = bytes[!!scale];
    return opcode < layout->bytecode_count
               ? !!scale + layout->bytecode_sizes[scale * layout->bytecode_count + opcode]
               : 0;
}

// Sparkplug's table has a varint for the size of the prologue, and one for each bytecode's code.
void v8_read_baseline_positions(struct v8 *v8, const struct code_header *header,
                                struct v8_code *code)
{
    uint64_t bytecode = v8_bytecode_in(v8, header->data);
    uint32_t length = v8_length(v8, bytecode), at = 0;
    AUTO_FREE uint8_t *bytes = xmalloc(length + 1);
    CLEANUP(buffer_free) struct buffer table = {0};
    if (!v8_read_bytes(v8, header->position_table, &table) ||
        !remote_memory_read(v8->memory, bytecode - 1 + (uint64_t)v8->layout.bytecode_data, bytes,
                            length))
        return;
    struct cursor c = cursor_over(table.items, table.count, false);
    uint64_t offset = code->prologue_bytes = (uint32_t)cursor_varint(&c);
    vec_push(&code->positions, (struct v8_position){0, NO_ID, code->function->start});
    for (uint32_t size = 1; size && at < length && offset <= code->size; at += size) {
        uint32_t source = v8_source_at(code->function, at);
        if (source != vec_last(&code->positions).source)
            vec_push(&code->positions, (struct v8_position){(uint32_t)offset, NO_ID, source});
        offset += (uint32_t)cursor_varint(&c);
        size = bytecode_size(&v8->layout, bytes + at, length - at);
    }
    if (c.failed || cursor_left(&c) || at != length)
        code->positions.count = 0;
}
