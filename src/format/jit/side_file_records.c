#include "format/jit/side_file_records.h"

#include "base/arena_array.h"
#include "base/file.h"

#include <inttypes.h>

enum { SMALLEST_CALL_BYTES = 10, RANGE_BYTES = 8 };

bool library_file_has_magic(const uint8_t *bytes, size_t size, uint32_t magic)
{
    return size >= 4 && (load_u32(bytes, false) == magic || load_u32(bytes, true) == magic);
}

// header = magic:u32 version:u32 size:u32 pid:u32 clock:u32 reserved:u32 dropped:u64
bool library_header_read(int fd, const char *path, uint32_t magic, struct library_header *ret,
                         struct error *err)
{
    enum { VERSION_AT = 4, SIZE_AT = 8, PID_AT = 12, CLOCK_AT = 16, DROPPED_AT = 24 };
    uint8_t bytes[LIBRARY_HEADER_BYTES];
    size_t size = read_at(fd, bytes, sizeof bytes, 0);
    if (size >= 4 && !library_file_has_magic(bytes, size, magic))
        return fail_at(err, ERR_MALFORMED, path, 0, "the magic number is missing");
    if (size < sizeof bytes)
        return fail_at(err, ERR_TRUNCATED, path, size, "the file ends inside its header");
    bool swap = load_u32(bytes, false) != magic;
    uint32_t version = load_u32(bytes + VERSION_AT, swap), clock = load_u32(bytes + CLOCK_AT, swap);
    *ret = (struct library_header){.swap = swap,
                                   .clock = (enum file_clock)clock,
                                   .size = load_u32(bytes + SIZE_AT, swap),
                                   .pid = load_u32(bytes + PID_AT, swap),
                                   .dropped = load_u64(bytes + DROPPED_AT, swap)};
    if (version != 1)
        return fail_at(err, ERR_UNSUPPORTED, path, VERSION_AT, "unknown version %" PRIu32, version);
    if (ret->size < LIBRARY_HEADER_BYTES)
        return fail_at(err, ERR_MALFORMED, path, SIZE_AT,
                       "the header cannot be %" PRIu32 " bytes long", ret->size);
    if (clock > FILE_CLOCK_MACH)
        return fail_at(err, ERR_UNSUPPORTED, path, CLOCK_AT, "unknown clock %" PRIu32, clock);
    return true;
}

// prefix = kind:u32 size:u32 sequence:u64 address:u64
struct side_prefix side_prefix_read(struct cursor *c)
{
    struct side_prefix prefix;
    prefix.kind = cursor_u32(c);
    prefix.size = cursor_u32(c);
    prefix.sequence = cursor_u64(c);
    prefix.address = cursor_u64(c);
    return prefix;
}

static const char *text_or_null(struct cursor *c, struct arena *arena)
{
    const char *text = cursor_string(c);
    return *text ? arena_text(arena, text, strlen(text)) : NULL;
}

// The file numbers calls from 1, and has 0 for the function itself.
static uint32_t call_index(uint32_t number)
{
    return number ? number - 1 : NO_ID;
}

// call = caller:u32 call_line:u32 name:str call_file:str
static bool read_calls(struct cursor *c, struct arena *arena, struct inlined_call *calls,
                       uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t caller = cursor_u32(c);
        if (caller > i)
            return false;
        calls[i] = (struct inlined_call){.caller = call_index(caller), .call_line = cursor_u32(c)};
        const char *name = text_or_null(c, arena);
        calls[i].function.name = name ? name : "";
        calls[i].call_file = text_or_null(c, arena);
    }
    return true;
}

// range = offset:u32 call:u32
static bool are_ranges_sound(struct cursor ranges, uint32_t call_count)
{
    for (uint32_t last_offset = 0; cursor_left(&ranges);) {
        uint32_t offset = cursor_u32(&ranges);
        if (offset < last_offset || cursor_u32(&ranges) > call_count)
            return false;
        last_offset = offset;
    }
    return true;
}

static void assign_ranges(struct cursor ranges, struct code_details *details)
{
    uint32_t call = NO_ID;
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position *position = &details->positions[i];
        for (struct cursor next = ranges;
             cursor_left(&next) && cursor_u32(&next) <= position->offset; ranges = next)
            call = call_index(cursor_u32(&next));
        position->inlined = call;
    }
}

// code = prefix tier:u32 tier_name:str count:u32 call* count:u32 range*
const char *side_code_read(struct cursor *c, bool with_inlines, struct arena *arena,
                           struct code_details *details)
{
    const char *cut = "a code record is shorter than its fields";
    uint32_t tier = cursor_u32(c);
    const char *tier_word = text_or_null(c, arena);
    uint32_t call_count = cursor_u32(c);
    if (c->failed || call_count > cursor_left(c) / SMALLEST_CALL_BYTES)
        return cut;
    // The library numbers its tiers as we do. One that is newer than this reader is unknown.
    details->tier = tier <= TIER_REGEXP ? (enum tier)tier : TIER_JIT;
    details->tier_word = tier_word;
    if (!with_inlines || !call_count)
        return NULL;

    struct inlined_call *calls = arena_array(arena, call_count, sizeof *calls);
    if (!read_calls(c, arena, calls, call_count))
        return "an inlined call names a caller that does not come before it";
    uint64_t range_count = cursor_u32(c);
    struct cursor ranges = cursor_slice(c, range_count * RANGE_BYTES);
    if (c->failed)
        return cut;
    if (!are_ranges_sound(ranges, call_count))
        return "a range is out of order, or names an inlined call that does not exist";
    details->inlines = calls;
    details->inline_count = call_count;
    assign_ranges(ranges, details);
    return NULL;
}
