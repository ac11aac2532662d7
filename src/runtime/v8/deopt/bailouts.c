#include "runtime/v8/deopt/bailouts.h"

#include "base/text.h"
#include "runtime/v8/deopt_data.h"

enum { MAX_REASON_BYTES = 128, INLINING_BYTES = 16, MAGLEV = 1 };

// The numbers of two of RelocInfo's modes, which `RelocIterator::next` shows when disassembled.
static const struct modes {
    uint8_t major, minor, reason, pc_jump;
    bool records_at_end; // of an exit, and not at its start
} modes_by_release[] = {
    {.major = 11, .minor = 3, .reason = 16, .pc_jump = 20},
    {.major = 11, .minor = 8, .reason = 17, .pc_jump = 20},
    {.major = 12, .minor = 4, .reason = 17, .pc_jump = 20},
    {.major = 12, .minor = 9, .reason = 18, .pc_jump = 21},
    {.major = 13, .minor = 6, .reason = 19, .pc_jump = 22},
    {.major = 14, .minor = 1, .reason = 19, .pc_jump = 22},
    {.major = 14, .minor = 6, .reason = 19, .pc_jump = 22, .records_at_end = true},
};

// The modes around that of the reason. From the first to the last, all others have four bytes.
enum { CONSTANT_POOL = -4, SCRIPT_OFFSET = -2, INLINING_ID = -1, REASON = 0, NODE_ID = 2 };

static const struct modes *modes_of(const struct v8_release *release)
{
    for (size_t i = 0; release && i < COUNT_OF(modes_by_release); i++)
        if (modes_by_release[i].major == release->major &&
            modes_by_release[i].minor == release->minor)
            return &modes_by_release[i];
    return NULL;
}

// V8 writes it backwards. Read so: record = pc_step:6 tag:2 | mode:6 3:2 (pc_step:u8 [data] |
// pc_step/64:varint)
bool v8_find_exit_record(const struct v8_release *release, const struct buffer *relocations,
                         uint32_t offset, struct exit_record *ret)
{
    enum { TAG_BITS = 2, LONG_TAG = 3, SHORT_STEP_BITS = 6 };
    const struct modes *modes = modes_of(release);
    offset += modes && modes->records_at_end ? DEOPT_EXIT_BYTES : 0;
    AUTO_FREE uint8_t *bytes = xmalloc(relocations->count + 1);
    for (size_t i = 0; i < relocations->count; i++)
        bytes[i] = relocations->items[relocations->count - 1 - i];
    struct cursor c = cursor_over(bytes, relocations->count, false);
    *ret = (struct exit_record){.position = {.scope = NO_ID, .source = NO_ID}};
    for (uint64_t pc = 0; modes && pc <= offset && cursor_left(&c) && !c.failed;) {
        uint8_t first = cursor_u8(&c), rest = first >> TAG_BITS;
        if ((first & LONG_TAG) != LONG_TAG) {
            pc += rest;
            continue;
        }
        if (rest == modes->pc_jump) {
            pc += (uint64_t)(uint32_t)cursor_varint(&c) << SHORT_STEP_BITS;
            continue;
        }
        pc += cursor_u8(&c);
        int mode = rest - modes->reason;
        uint32_t data = mode == REASON                             ? cursor_u8(&c)
                        : mode >= CONSTANT_POOL && mode <= NODE_ID ? cursor_u32(&c)
                                                                   : 0;
        if (pc == offset && mode == SCRIPT_OFFSET)
            ret->position.source = data;
        if (pc == offset && mode == INLINING_ID)
            ret->position.scope = data;
        if (pc == offset && mode == REASON) {
            ret->reason = data;
            return !c.failed;
        }
    }
    return false;
}

// The words are V8's own table: of pointers, or of distances from its start.
static const char *read_reason(struct v8 *v8, uint64_t reason, struct arena *arena)
{
    const struct v8_layout *layout = &v8->layout;
    uint64_t table = v8->bias + layout->reasons.start;
    uint64_t item = table + reason * (layout->has_relative_reasons ? sizeof(int32_t) : WORD);
    if (item >= v8->bias + layout->reasons.end)
        return NULL;
    uint64_t address = layout->has_relative_reasons
                           ? table + (uint64_t)(int32_t)remote_u32(v8->memory, item)
                           : remote_u64(v8->memory, item);
    char text[MAX_REASON_BYTES];
    if (!remote_memory_read_text(v8->memory, address, text, sizeof text) ||
        text_equal(text, "(unknown)"))
        return NULL;
    return arena_text(arena, text, strlen(text));
}

// inlining = position_of_the_call:u64 literal:i32 padding:u32
static struct v8_function *inlined_function(struct v8 *v8, const struct deopt_data *data,
                                            uint64_t inlining, struct v8_function *compiled)
{
    if ((inlining + 1) * INLINING_BYTES > v8_length(v8, data->inlinings))
        return NULL;
    uint32_t literal = (uint32_t)v8_field(v8, data->inlinings,
                                          ARRAY_ITEMS + (int64_t)inlining * INLINING_BYTES + WORD);
    return literal == NO_ID ? compiled : deopt_function(v8, data, literal);
}

static void add_place(struct v8_code *code, struct v8_function *function, uint32_t source)
{
    if (!function)
        return;
    if (function != code->function)
        vec_push(&code->scopes, (struct v8_scope){function, NO_ID, NO_ID});
    vec_push(&code->positions,
             (struct v8_position){.scope = code->scopes.count ? 0 : NO_ID, .source = source});
}

// Without a record, the place is where the interpreter goes on.
static void add_translated_place(struct v8 *v8, const struct deopt_data *data, uint32_t exit,
                                 struct v8_code *code)
{
    CLEANUP(buffer_free) struct buffer translations = {0};
    AUTO_VEC translated_frame_vec frames = {0};
    if (!v8->layout.release->translation_operands ||
        !v8_read_bytes(v8, data->translations, &translations) ||
        !deopt_translate(v8->layout.release, &translations, deopt_entry(v8, data, exit).translation,
                         &frames))
        return;
    struct v8_function *function = deopt_function(v8, data, vec_last(&frames).literal);
    if (function)
        add_place(code, function, v8_source_at(function, vec_last(&frames).bytecode_offset));
}

// The code is described by its id, so it has one for that long.
static void describe(struct v8 *v8, struct v8_code *code, struct arena *arena,
                     struct code_details *ret)
{
    vec_push(&v8->codes, code);
    v8_describe(&v8->reader.source, &(struct code_event){.key = v8->codes.count - 1},
                CODE_POSITIONS, arena, ret);
    v8->codes.count--;
    v8_drop_details(code);
}

// Samples are read a round behind, so code that they have shown was there before the call.
static bool was_there(struct v8 *v8, const struct code_header *header, uint64_t shared,
                      uint64_t closure)
{
    const struct v8_code *known = v8_living_code(v8, header->start, header->start + 1);
    return v8_read_is_prompt(v8) || v8_shared_of_closure(v8, closure) == shared ||
           (known && known->start == header->start && known->size == header->size &&
            known->serial == deopt_optimization_id(v8, header));
}

static bool read_bailout(struct v8 *v8, const uint64_t *arguments, struct arena *arena,
                         struct found_deopt *ret)
{
    uint64_t closure = arguments[0], exit_address = arguments[2] - DEOPT_EXIT_BYTES;
    struct code_header header;
    struct deopt_data data;
    if (!v8_find_header(v8, exit_address, &header) ||
        (int32_t)header.kind <= v8->layout.baseline_kind || !deopt_data_read(v8, &header, &data))
        return false;
    uint32_t offset = (uint32_t)(exit_address - header.start);
    uint32_t exit = (offset - data.first_exit) / DEOPT_EXIT_BYTES;
    bool is_eager = (uint8_t)arguments[1] == 0;
    if ((offset - data.first_exit) % DEOPT_EXIT_BYTES ||
        exit >= data.eager_count + data.lazy_count || is_eager != (exit < data.eager_count) ||
        !was_there(v8, &header, data.shared, closure))
        return false;
    bool is_maglev = (int32_t)header.kind - v8->layout.baseline_kind == MAGLEV;
    struct v8_code code = {.tier = is_maglev ? TIER_MID : TIER_OPTIMIZED,
                           .size = header.size,
                           .function = v8_function(v8, data.shared)};
    if (!code.function)
        return false;
    CLEANUP(buffer_free) struct buffer relocations = {0};
    struct exit_record record;
    if (v8_read_bytes(v8, deopt_relocation_info(v8, &header), &relocations) &&
        v8_find_exit_record(v8->layout.release, &relocations, offset, &record)) {
        ret->reason = read_reason(v8, record.reason, arena);
        add_place(&code,
                  record.position.scope == NO_ID
                      ? code.function
                      : inlined_function(v8, &data, record.position.scope, code.function),
                  record.position.source);
    } else {
        add_translated_place(v8, &data, exit, &code);
    }
    ret->is_routine = ret->reason && strstr(ret->reason, "OSR");
    describe(v8, &code, arena, &ret->code);
    return true;
}

static bool read_call(struct reader *reader, const uint64_t *arguments, struct arena *arena,
                      struct found_deopt *ret)
{
    struct v8 *v8 = (struct v8 *)reader;
    ret->kind = (uint8_t)arguments[1] ? "lazy" : "eager";
    if (!v8->memory)
        return false;
    uint64_t sample_ns = v8->time_ns;
    v8->time_ns = ret->time_ns;
    v8_refresh(v8);
    bool ok = read_bailout(v8, arguments, arena, ret);
    v8->time_ns = sample_ns;
    return ok;
}

void v8_watch_bailouts(struct v8 *v8)
{
    if (modes_of(v8->layout.release) && v8->layout.new_deoptimizer)
        v8->reader.deopts = (struct deopt_reader){.entry = v8->bias + v8->layout.new_deoptimizer,
                                                  .read_call = read_call};
}
