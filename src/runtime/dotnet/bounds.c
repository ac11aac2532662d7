// The encoding is in dotnet/runtime, docs/design/datacontracts/DebugInfo.md.
#include "runtime/dotnet/bounds.h"

#include "base/cursor.h"

enum { MAX_TABLE_BYTES = 1 << 20 };
enum { IL_BIAS = 3 }; // Smaller values stand for an epilog, a prolog and no IL.

// The lowest bit of each byte comes first.
struct bit_cursor {
    struct cursor bytes;
    uint64_t held;
    unsigned held_count;
};

static uint32_t take_bits(struct bit_cursor *c, unsigned count) // up to 32
{
    for (; c->held_count < count; c->held_count += 8)
        c->held |= (uint64_t)cursor_u8(&c->bytes) << c->held_count;
    uint32_t value = (uint32_t)(c->held & ((UINT64_C(1) << count) - 1));
    c->held >>= count;
    c->held_count -= count;
    return value;
}

// Three bits in each nibble, the highest first. The fourth says that more follow.
static uint32_t take_number(struct bit_cursor *c)
{
    uint32_t value = 0;
    for (uint32_t nibble = 8; nibble & 8 && !c->bytes.failed;) {
        nibble = take_bits(c, 4);
        c->bytes.failed |= value >> 29 != 0;
        value = value << 3 | (nibble & 7);
    }
    return value;
}

// table  = count (distance il_offset kind)*
// packed = count distance_bits-1 il_bits-1 pad (kind:2 distance il_offset)*
static bool decode(struct bit_cursor c, bool is_packed, uint32_t code_bytes, il_bounds *ret)
{
    enum { IS_CALL = 0x10, PACKED_IS_CALL = 1 };
    uint32_t count = take_number(&c), distance_bits = 0, il_bits = 0;
    if (is_packed) {
        distance_bits = take_number(&c) + 1;
        il_bits = take_number(&c) + 1;
        take_bits(&c, c.held_count);
    }
    if (distance_bits > 32 || il_bits > 32)
        return false;
    uint64_t offset = 0;
    for (; count && !c.bytes.failed && offset <= code_bytes; count--) {
        bool is_call = is_packed && take_bits(&c, 2) & PACKED_IS_CALL;
        offset += is_packed ? take_bits(&c, distance_bits) : take_number(&c);
        uint32_t il = is_packed ? take_bits(&c, il_bits) : take_number(&c);
        is_call |= !is_packed && take_number(&c) & IS_CALL;
        // A call's entry marks one instruction for the debugger, and begins no stretch.
        if (is_call || offset >= code_bytes)
            continue;
        if (ret->count && vec_last(ret).offset == offset)
            ret->count--;
        vec_push(ret, (struct il_bound){(uint32_t)offset, il < IL_BIAS ? NO_IL : il - IL_BIAS});
    }
    return !c.bytes.failed && !cursor_left(&c.bytes) && offset <= code_bytes;
}

// debug_info = flags:u8 [patchpoints] [size:u32 inline_tree] table_size variables_size pad table
void read_il_bounds(struct remote_memory *memory, const struct clr_layout *layout,
                    uint64_t debug_info, uint32_t code_bytes, il_bounds *ret)
{
    enum { HAS_PATCHPOINTS = 1, HAS_INLINE_TREE = 2 };
    ret->count = 0;
    uint64_t at = debug_info;
    uint8_t flags = remote_u8(memory, at++);
    if (flags & HAS_PATCHPOINTS)
        at += layout->patchpoint_bytes +
              UINT64_C(4) * remote_u32(memory, at + layout->patchpoint_locals);
    if (flags & HAS_INLINE_TREE)
        at += UINT64_C(4) + remote_u32(memory, at);
    uint64_t sizes = remote_u64(memory, at);
    struct bit_cursor header = {cursor_over(&sizes, sizeof sizes, false)};
    uint32_t size = take_number(&header);
    take_number(&header);
    if (flags & ~(HAS_PATCHPOINTS | HAS_INLINE_TREE) || header.bytes.failed ||
        size - 1 >= MAX_TABLE_BYTES)
        return;
    AUTO_FREE uint8_t *table = xmalloc(size);
    if (!remote_memory_read(memory, at + header.bytes.pos, table, size) ||
        !decode((struct bit_cursor){cursor_over(table, size, false)}, layout->has_packed_bounds,
                code_bytes, ret))
        ret->count = 0;
}
