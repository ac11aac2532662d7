// The fields of a jitdump's records. Each function leaves the cursor failed if they are not there.
#pragma once

#include "base/cursor.h"
#include "format/jit/file_window.h"
#include "format/jit/jitdump.h"

enum { JITDUMP_LOAD_BYTES = 56, JITDUMP_MOVE_BYTES = 64 }; // of their fixed fields

// record = type:u32 size:u32 time:u64 body; size counts all of it
struct jitdump_record {
    uint32_t type, size;
    uint64_t time;
    struct cursor body; // as much of it as was at hand
};

static inline struct jitdump_record jitdump_take_record(struct cursor *c)
{
    enum { SIZE_AT = 4, TIME_AT = 8 };
    const uint8_t *bytes = cursor_take(c, JITDUMP_RECORD_HEADER_BYTES);
    if (!bytes)
        return (struct jitdump_record){.body = cursor_slice(c, 0)};
    struct jitdump_record record = {.type = load_u32(bytes, c->swap),
                                    .size = load_u32(bytes + SIZE_AT, c->swap),
                                    .time = load_u64(bytes + TIME_AT, c->swap)};
    uint64_t body_bytes = subtract_saturating(record.size, JITDUMP_RECORD_HEADER_BYTES);
    record.body = cursor_slice(c, MIN(body_bytes, cursor_left(c)));
    return record;
}

// Reads its first `size` bytes. The body is valid until the window moves.
static inline struct jitdump_record jitdump_record_at(struct file_window *window, uint64_t offset,
                                                      size_t size, bool swap)
{
    struct cursor c = file_window_cursor(window, offset, size, swap);
    return jitdump_take_record(&c);
}

// load = pid:u32 tid:u32 vma:u64 address:u64 size:u64 index:u64, then name:str code
// move = pid:u32 tid:u32 vma:u64 old_address:u64 address:u64 size:u64 index:u64
struct jitdump_code {
    uint32_t pid;
    uint64_t old_address, address, size, index;
};

static inline struct jitdump_code jitdump_take_code(struct cursor *c, enum jitdump_type type)
{
    struct jitdump_code code = {.pid = cursor_u32(c)};
    cursor_take(c, sizeof(uint32_t) + sizeof(uint64_t));
    code.old_address = type == JITDUMP_MOVE ? cursor_u64(c) : 0;
    code.address = cursor_u64(c);
    code.size = cursor_u64(c);
    code.index = cursor_u64(c);
    return code;
}

// debug = code_address:u64 count:u64 (entry file:str)*; entry = address:u64 line:u32 column:u32
// The specification calls the column a discriminator; V8 puts the column there.
static inline uint64_t jitdump_take_entry(struct cursor *c, struct code_position *ret)
{
    uint64_t address = cursor_u64(c);
    ret->line = cursor_u32(c);
    ret->column = cursor_u32(c);
    return address;
}

static inline bool has_control_character(const char *text)
{
    while ((unsigned char)*text >= ' ')
        text++;
    return *text;
}

// unwinding = size:u64 header_size:u64 mapped_size:u64 data
// False if the header is larger than the data. The result borrows from the cursor.
static inline bool jitdump_take_unwinding(struct cursor *c, struct code_unwind_data *ret)
{
    uint64_t size = cursor_u64(c), header_size = cursor_u64(c);
    cursor_u64(c);
    *ret = (struct code_unwind_data){cursor_take(c, size), (uint32_t)size, (uint32_t)header_size};
    return header_size <= size;
}
