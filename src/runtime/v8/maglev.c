// Maglev at first kept no table of positions. But each call that may deoptimize its caller tells
// exactly where it is, and each check tells its function and a bytecode at or before its own.
// Between two such anchors, the code gets what both agree on.
#include "runtime/v8/deopt_data.h"

#include "base/sort.h"

enum { SAFEPOINT_HEADER_BYTES = 16 };

struct anchor {
    uint64_t offset; // of the end of the call or the jump
    uint32_t exit;
    uint32_t scope, source;
    int32_t bytecode_offset;
    bool is_call;
};

typedef VEC(struct anchor) anchor_vec;

struct decoder {
    struct v8 *v8;
    const struct deopt_data *data;
    struct v8_code *code;
    struct buffer translations;
    translated_frame_vec frames;
    struct id_map function_ids, scope_ids;
    VEC(struct v8_function *) functions;
};

static uint32_t take_number(struct cursor *c, unsigned bytes)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < bytes; i++)
        value = value >> 8 | (uint32_t)cursor_u8(c) << 24;
    return bytes && bytes <= sizeof value ? value >> 8 * (sizeof value - bytes) : 0;
}

// The table follows the instructions. format = has_exits:1 register_bytes:3 pc_bytes:3
// index_bytes:3 safepoint = pc [exit_index+1 exit_offset+1] spills:u8 registers
static void find_calls(struct v8 *v8, const struct code_header *header,
                       const struct deopt_data *data, struct v8_code *code, anchor_vec *ret)
{
    uint64_t table = header->start + header->size;
    uint32_t count = remote_u32(v8->memory, table + v8->layout.release->safepoint_count_at);
    uint32_t format = remote_u32(v8->memory, table + v8->layout.release->safepoint_count_at + 4);
    unsigned rest_bytes = 1 + (format >> 1 & 7), pc_bytes = format >> 4 & 7,
             index_bytes = format >> 7 & 7;
    if (!(format & 1) || count > header->size)
        return;
    size_t size = (size_t)count * (2 * pc_bytes + index_bytes + rest_bytes);
    AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
    remote_memory_read(v8->memory, table + SAFEPOINT_HEADER_BYTES, bytes, size);
    for (struct cursor c = cursor_over(bytes, size, false); cursor_left(&c) && !c.failed;) {
        uint32_t pc = take_number(&c, pc_bytes), index = take_number(&c, index_bytes) - 1;
        uint32_t exit = take_number(&c, pc_bytes) - 1;
        cursor_take(&c, rest_bytes);
        if (index - data->eager_count >= data->lazy_count || !pc || pc > data->first_exit ||
            exit != data->first_exit + DEOPT_EXIT_BYTES * index)
            continue;
        vec_push(ret, (struct anchor){.offset = pc, .exit = index, .is_call = true});
        vec_push(&code->lazy_exits, (struct lazy_exit){exit, pc});
    }
}

static void find_checks(const struct v8 *v8, const struct deopt_data *data,
                        const struct v8_code *code, anchor_vec *ret)
{
    for (uint32_t end = 0; data->eager_count && end <= data->first_exit; end++) {
        uint32_t into_exits = v8_jump_target(v8, code, end) - data->first_exit;
        if (into_exits % DEOPT_EXIT_BYTES == 0 && into_exits / DEOPT_EXIT_BYTES < data->eager_count)
            vec_push(ret, (struct anchor){.offset = end, .exit = into_exits / DEOPT_EXIT_BYTES});
    }
}

static struct v8_function *function_of(struct decoder *decoder, uint32_t literal)
{
    uint32_t id = id_map_number(&decoder->function_ids, literal);
    if (id == decoder->functions.count)
        vec_push(&decoder->functions, deopt_function(decoder->v8, decoder->data, literal));
    return decoder->functions.items[id];
}

static bool place_anchor(struct decoder *decoder, struct anchor *anchor)
{
    struct v8_code *code = decoder->code;
    uint32_t translation = deopt_entry(decoder->v8, decoder->data, anchor->exit).translation;
    if (!deopt_translate(decoder->v8->layout.release, &decoder->translations, translation,
                         &decoder->frames) ||
        decoder->frames.count > MAX_INLINE_DEPTH)
        return false;
    anchor->scope = NO_ID;
    vec_each (frame, &decoder->frames) {
        struct v8_function *function = function_of(decoder, frame->literal);
        if (!function || (frame == decoder->frames.items && function != code->function))
            return false;
        if (frame != decoder->frames.items) {
            uint64_t call = key_of_pair(anchor->scope, (uint32_t)anchor->bytecode_offset);
            uint32_t scope = id_map_number(&decoder->scope_ids, hash_pair(call, frame->literal));
            if (scope == code->scopes.count)
                vec_push(&code->scopes, (struct v8_scope){function, anchor->scope, anchor->source});
            anchor->scope = scope;
        }
        anchor->bytecode_offset = frame->bytecode_offset;
        anchor->source = v8_source_at(function, frame->bytecode_offset);
    }
    return true;
}

// As much as two positions have in common. A scope has a higher number than those that it is in.
static struct v8_position in_common(const struct v8_code *code, struct v8_position a,
                                    struct v8_position b)
{
    while (a.scope != b.scope) {
        struct v8_position *inner = (int32_t)a.scope > (int32_t)b.scope ? &a : &b;
        inner->source = code->scopes.items[inner->scope].call;
        inner->scope = code->scopes.items[inner->scope].caller;
    }
    const struct v8_script *script =
        (a.scope == NO_ID ? code->function : code->scopes.items[a.scope].function)->script;
    // In a script with a source map, one line may stand for many.
    enum { LONGEST_PLAIN_LINE = 160 };
    struct code_position first = v8_place(script, a.source), second = v8_place(script, b.source);
    if (first.line != second.line ||
        (a.source != b.source && MAX(first.column, second.column) > LONGEST_PLAIN_LINE))
        a.source = NO_ID;
    return a;
}

static struct v8_position position_of(const struct anchor *anchor)
{
    return (struct v8_position){.scope = anchor->scope, .source = anchor->source};
}

static bool is_same_check(const struct anchor *a, const struct anchor *b)
{
    return !a->is_call && !b->is_call && a->scope == b->scope &&
           a->bytecode_offset == b->bytecode_offset;
}

static void add_position(struct v8_code *code, struct v8_position position, uint64_t offset)
{
    position.offset = (uint32_t)offset;
    code->positions.count -= vec_last(&code->positions).offset >= offset;
    if (!code->positions.count || vec_last(&code->positions).scope != position.scope ||
        vec_last(&code->positions).source != position.source)
        vec_push(&code->positions, position);
}

static void fill_positions(struct v8_code *code, const anchor_vec *anchors)
{
    const struct v8_position nowhere = {.scope = NO_ID, .source = NO_ID};
    struct v8_position before = {.scope = NO_ID, .source = code->function->start};
    vec_push(&code->positions, before);
    uint64_t from = 0;
    for (size_t i = 0, later = 0; i < anchors->count; i++) {
        const struct anchor *anchor = &anchors->items[i];
        struct v8_position own = position_of(anchor), between = in_common(code, before, own);
        if (!anchor->is_call && between.scope == own.scope) {
            // The check may be for any bytecode up to the next one that is known.
            for (later = MAX(later, i);
                 later < anchors->count && is_same_check(anchor, &anchors->items[later]);)
                later++;
            struct v8_position limit =
                later < anchors->count ? position_of(&anchors->items[later]) : nowhere;
            limit = in_common(code, between, limit);
            between.source = limit.scope == between.scope ? limit.source : NO_ID;
        }
        add_position(code, between, from);
        if (anchor->is_call)
            add_position(code, own, anchor->offset - 1);
        before = own;
        from = anchor->offset;
    }
    add_position(code, nowhere, from);
}

void v8_read_maglev_positions(struct v8 *v8, const struct code_header *header,
                              const struct deopt_data *data, struct v8_code *code)
{
    if (!v8->layout.release->translation_operands)
        return;
    anchor_vec anchors = {0};
    find_calls(v8, header, data, code, &anchors);
    struct decoder decoder = {.v8 = v8, .data = data, .code = code};
    if (!code->positions.count && v8_read_bytes(v8, data->translations, &decoder.translations)) {
        find_checks(v8, data, code, &anchors);
        vec_each (anchor, &anchors)
            if (!place_anchor(&decoder, anchor))
                anchor->scope = anchor->source = NO_ID;
        vec_sort_by(&anchors, offset);
        fill_positions(code, &anchors);
    }
    vec_free(&anchors);
    buffer_free(&decoder.translations);
    vec_free(&decoder.frames);
    vec_free(&decoder.functions);
    id_map_free(&decoder.function_ids);
    id_map_free(&decoder.scope_ids);
}
