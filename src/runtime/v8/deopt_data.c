#include "runtime/v8/deopt_data.h"

// The items of the array. All but the first count from that of the literals.
enum {
    TRANSLATIONS = 0,
    OPTIMIZATION_ID = 3,
    SHARED = 4,
    INLININGS = 5,
    FIRST_EXIT = 6,
    EAGER_COUNT = 7,
    LAZY_COUNT = 8,
    FIRST_ENTRY = 9,
};
enum { ENTRY_TRANSLATION = 1, ENTRY_PC = 2, ENTRY_ITEMS = 3 };
enum { WEAK_BIT = 2, MAX_TRANSLATION_OPERATIONS = 1 << 16, INTERPRETED_FRAME_OPCODES = 2 };

static uint64_t item(struct v8 *v8, uint64_t array, uint32_t index)
{
    return v8_item(v8, array, (uint32_t)v8->layout.deopt_literals + index);
}

static uint32_t number(struct v8 *v8, uint64_t array, uint32_t index)
{
    return (uint32_t)small_integer(item(v8, array, index));
}

uint32_t deopt_optimization_id(struct v8 *v8, const struct code_header *header)
{
    return v8_length(v8, header->data) >= (uint32_t)v8->layout.deopt_literals + FIRST_ENTRY
               ? number(v8, header->data, OPTIMIZATION_ID)
               : NO_ID;
}

// Newer releases put a wrapper around it.
static uint64_t unwrap_shared(struct v8 *v8, uint64_t object)
{
    object &= ~(uint64_t)WEAK_BIT;
    return v8_type(v8, object) == v8->layout.shared_type ? object : v8_field(v8, object, WORD);
}

bool deopt_data_read(struct v8 *v8, const struct code_header *header, struct deopt_data *ret)
{
    uint64_t array = header->data;
    *ret = (struct deopt_data){.array = array,
                               .literals = item(v8, array, 0),
                               .shared = unwrap_shared(v8, item(v8, array, SHARED)),
                               .translations = v8_item(v8, array, TRANSLATIONS),
                               .inlinings = item(v8, array, INLININGS),
                               .first_exit = number(v8, array, FIRST_EXIT),
                               .eager_count = number(v8, array, EAGER_COUNT),
                               .lazy_count = number(v8, array, LAZY_COUNT)};
    uint64_t exits = (uint64_t)ret->eager_count + ret->lazy_count;
    return v8_length(v8, array) ==
               (uint64_t)v8->layout.deopt_literals + FIRST_ENTRY + ENTRY_ITEMS * exits &&
           (!exits || ret->first_exit + DEOPT_EXIT_BYTES * exits <= header->size);
}

struct deopt_entry deopt_entry(struct v8 *v8, const struct deopt_data *data, uint32_t index)
{
    uint32_t first = FIRST_ENTRY + ENTRY_ITEMS * index;
    return (struct deopt_entry){.translation = number(v8, data->array, first + ENTRY_TRANSLATION),
                                .pc = number(v8, data->array, first + ENTRY_PC)};
}

struct v8_function *deopt_function(struct v8 *v8, const struct deopt_data *data, uint32_t literal)
{
    return literal < v8_length(v8, data->literals)
               ? v8_function(v8, unwrap_shared(v8, v8_item(v8, data->literals, literal)))
               : NULL;
}

uint64_t deopt_relocation_info(struct v8 *v8, const struct code_header *header)
{
    const struct v8_release *release = v8->layout.release;
    // It moved from the Code to the stream when the Code's data took its place.
    return release->code_data > WORD
               ? v8_field(v8, header->object, WORD)
               : v8_field(v8, header->start - release->stream_header + 1, 2 * WORD);
}

struct operation {
    uint8_t opcode;
    uint32_t operands[2]; // the first two
};

static struct operation read_operation(const char *operand_counts, size_t opcodes, struct cursor *c)
{
    struct operation operation = {.opcode = cursor_u8(c)};
    if (operation.opcode >= opcodes) // the short form of the last opcode
        return (struct operation){(uint8_t)(opcodes - 1), {(uint32_t)(operation.opcode - opcodes)}};
    for (size_t i = 0; i < (size_t)(operand_counts[operation.opcode] - '0'); i++) {
        uint32_t operand = (uint32_t)cursor_varint(c);
        if (i < COUNT_OF(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

static int32_t signed_operand(uint32_t operand)
{
    return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

static struct cursor cursor_at(const struct buffer *bytes, uint64_t offset)
{
    struct cursor c = cursor_over(bytes->items, bytes->count, false);
    cursor_take(&c, offset);
    return c;
}

// translation = BEGIN(distance, frames, JavaScript frames) (FRAME(bytecode offset, function...) |
// VALUE...)... The last opcode stands for so many operations at the same index in the translation
// that starts `distance` before. The JavaScript frames are those of the first four opcodes; two are
// builtins'.
bool deopt_translate(const struct v8_release *release, const struct buffer *translations,
                     uint32_t offset, translated_frame_vec *ret)
{
    enum { JAVASCRIPT_FRAME_OPCODES = 4 };
    const char *counts = release->translation_operands;
    size_t opcodes = strlen(counts);
    struct cursor own = cursor_at(translations, (uint64_t)offset + 1);
    uint32_t distance = (uint32_t)cursor_varint(&own);
    cursor_varint(&own);
    int32_t frames = signed_operand((uint32_t)cursor_varint(&own));
    struct cursor basis = cursor_at(translations, (uint64_t)offset - distance);
    ret->count = 0;
    uint32_t repeats = 0, behind = 1;
    for (unsigned i = 0; frames > 0 && i < MAX_TRANSLATION_OPERATIONS && !own.failed; i++) {
        struct operation operation = {0};
        if (!repeats)
            operation = read_operation(counts, opcodes, &own);
        repeats = operation.opcode == opcodes - 1 ? operation.operands[0] : repeats;
        behind++;
        if (repeats) {
            for (repeats--; behind; behind--)
                operation = read_operation(counts, opcodes, &basis);
            if (basis.failed || !distance)
                return false;
        }
        frames -= operation.opcode < JAVASCRIPT_FRAME_OPCODES;
        if (operation.opcode < INTERPRETED_FRAME_OPCODES)
            vec_push(ret, (struct translated_frame){
                              .bytecode_offset = signed_operand(operation.operands[0]),
                              .literal = (uint32_t)signed_operand(operation.operands[1])});
    }
    return !own.failed && frames == 0 && ret->count;
}

// inlining = position_of_the_call:u64 literal:i32 padding:u32; the literal is -1 for the compiled
// function itself. A call comes after the one that it is in.
static void read_scopes(struct v8 *v8, const struct deopt_data *data, struct v8_code *code)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    v8_read_bytes(v8, data->inlinings, &bytes);
    for (struct cursor c = cursor_over(bytes.items, bytes.count, false); cursor_left(&c);) {
        struct v8_position call = v8_unpack_position(cursor_u64(&c));
        uint32_t literal = (uint32_t)cursor_u64(&c);
        if (c.failed || code->scopes.count == MAX_INLINE_DEPTH ||
            (call.scope != NO_ID && call.scope >= code->scopes.count))
            break;
        struct v8_function *function =
            literal == NO_ID ? code->function : deopt_function(v8, data, literal);
        vec_push(&code->scopes, (struct v8_scope){function, call.scope, call.source});
    }
}

// What lies in a function that has no name, as inlined WebAssembly, goes to the call of that.
static void skip_unnamed_scopes(const struct v8_code *code, uint32_t *scope, uint32_t *source)
{
    if (*scope != NO_ID && *scope >= code->scopes.count)
        *scope = *source = NO_ID;
    while (*scope != NO_ID && !code->scopes.items[*scope].function) {
        *source = code->scopes.items[*scope].call;
        *scope = code->scopes.items[*scope].caller;
    }
}

void deopt_read_positions(struct v8 *v8, const struct code_header *header,
                          const struct deopt_data *data, struct v8_code *code)
{
    CLEANUP(buffer_free) struct buffer table = {0};
    if (!v8_read_bytes(v8, header->position_table, &table) ||
        !v8_decode_positions(v8->layout.release, &table, &code->positions))
        return;
    read_scopes(v8, data, code);
    vec_each (scope, &code->scopes)
        skip_unnamed_scopes(code, &scope->caller, &scope->call);
    vec_each (position, &code->positions)
        skip_unnamed_scopes(code, &position->scope, &position->source);
    v8_place_slow_paths(v8, code,
                        data->eager_count + data->lazy_count ? data->first_exit : code->size);
    if (code->tier != TIER_OPTIMIZED)
        return;
    for (uint32_t i = data->eager_count; i < data->eager_count + data->lazy_count; i++) {
        struct lazy_exit exit = {data->first_exit + DEOPT_EXIT_BYTES * i,
                                 deopt_entry(v8, data, i).pc};
        if (exit.return_offset && exit.return_offset <= data->first_exit)
            vec_push(&code->lazy_exits, exit);
    }
}
