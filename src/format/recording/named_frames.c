// part  = frame*
// frame = symbol:string library:string file:string address symbol_offset line outer+1 kind:u8
//         flags:u8, with varints for the numbers and "" for a string that is absent
#include "format/recording/named_frames.h"

enum {
    IS_FILE_OFFSET = 1,
    HAS_SYMBOL_OFFSET = 2,
    IS_INLINED = 4,
    STATES_ACTIVITY = 8,
    IS_PROGRAM = 16,
    ACTIVITY_SHIFT = 5
};

void stored_frames_encode(const struct named_frame *frames, size_t count, struct buffer *ret)
{
    for (const struct named_frame *frame = frames; frame < frames + count; frame++) {
        buffer_string(ret, frame->symbol);
        buffer_string(ret, frame->library);
        buffer_string(ret, frame->file);
        buffer_varint(ret, frame->address);
        buffer_varint(ret, frame->symbol_offset);
        buffer_varint(ret, frame->line);
        buffer_varint(ret, (uint32_t)(frame->outer + 1));
        buffer_u8(ret, frame->kind);
        buffer_u8(ret, (frame->is_file_offset ? IS_FILE_OFFSET : 0) |
                           (frame->has_symbol_offset ? HAS_SYMBOL_OFFSET : 0) |
                           (frame->is_inlined ? IS_INLINED : 0) |
                           (frame->states_activity ? STATES_ACTIVITY : 0) |
                           (frame->is_program ? IS_PROGRAM : 0) |
                           frame->activity << ACTIVITY_SHIFT);
    }
}

const char *optional_string(struct cursor *c, struct event_log *log)
{
    const char *text = cursor_string(c);
    return *text ? pool_text(&log->strings, text) : NULL;
}

static bool is_too_deep(const struct event_log *log, uint32_t outer)
{
    for (unsigned depth = 0; outer != NO_ID && depth < MAX_INLINE_DEPTH; depth++)
        outer = log->named_frames.items[outer].outer;
    return outer != NO_ID;
}

bool stored_frames_read(struct cursor c, struct event_log *log)
{
    while (cursor_left(&c)) {
        struct named_frame frame = {.symbol = optional_string(&c, log)};
        frame.library = optional_string(&c, log);
        frame.file = optional_string(&c, log);
        frame.address = cursor_varint(&c);
        frame.symbol_offset = cursor_varint(&c);
        frame.line = (uint32_t)cursor_varint(&c);
        uint64_t outer_plus_one = cursor_varint(&c);
        frame.outer = (uint32_t)(outer_plus_one - 1);
        uint8_t kind = cursor_u8(&c), flags = cursor_u8(&c);
        frame.kind = kind < FRAME_KIND_COUNT ? kind : FRAME_UNTOLD;
        frame.is_file_offset = flags & IS_FILE_OFFSET;
        frame.has_symbol_offset = flags & HAS_SYMBOL_OFFSET;
        frame.is_inlined = flags & IS_INLINED;
        frame.states_activity = flags & STATES_ACTIVITY;
        frame.is_program = flags & IS_PROGRAM;
        frame.activity = flags >> ACTIVITY_SHIFT;
        if (c.failed || outer_plus_one > log->named_frames.count || is_too_deep(log, frame.outer))
            return false;
        vec_push(&log->named_frames, frame);
    }
    return true;
}

// part = (frames_from_end is_function_name:u8 start_line start_column tier:u8 tier_word:string)*
void stored_frame_details_encode(const struct named_frame *frames, size_t count, struct buffer *ret)
{
    for (size_t i = 0; i < count; i++) {
        const struct named_frame *frame = &frames[i];
        if (!frame->is_function_name && !frame->tier && !frame->tier_word)
            continue;
        buffer_varint(ret, count - 1 - i);
        buffer_u8(ret, frame->is_function_name);
        buffer_varint(ret, frame->start_line);
        buffer_varint(ret, frame->start_column);
        buffer_u8(ret, frame->tier);
        buffer_string(ret, frame->tier_word);
    }
}

bool stored_frame_details_read(struct cursor c, struct event_log *log)
{
    while (cursor_left(&c)) {
        uint64_t from_end = cursor_varint(&c);
        if (from_end >= log->named_frames.count)
            return false;
        struct named_frame *frame = &vec_last(&log->named_frames) - from_end;
        frame->is_function_name = cursor_u8(&c);
        frame->start_line = (uint32_t)cursor_varint(&c);
        frame->start_column = (uint32_t)cursor_varint(&c);
        uint8_t tier = cursor_u8(&c);
        frame->tier = tier < TIER_COUNT ? tier : TIER_JIT;
        frame->tier_word = optional_string(&c, log);
    }
    return !c.failed;
}
