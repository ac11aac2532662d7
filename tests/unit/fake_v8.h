// One page of a V8 13.6, for unit tests and the fuzzer. In app.js, `outer` calls `inner`. `outer`
// has bytecode and code of each compiler; the optimizing ones have `inner` inlined.
#pragma once

#include "runtime/v8/engine.h"

enum { FAKE_START = 0x100000, FAKE_BYTES = 0x40000, FAKE_USED_BYTES = 0x4000 };
enum { FAKE_STACK = FAKE_START + 0x100, FAKE_FRAME = FAKE_STACK + 0x80, FAKE_STACK_BYTES = 0x100 };
enum { FAKE_CODE_BYTES = 64, FAKE_FIRST_EXIT = 56, FAKE_CALL_END = 40, FAKE_CHECK_END = 20 };

enum fake_type {
    TYPE_STRING = 8,
    TYPE_CONS = 9,
    TYPE_ODDBALL = 131,
    TYPE_ARRAY,
    TYPE_SCRIPT,
    TYPE_SCOPE,
    TYPE_SHARED,
    TYPE_BYTECODE,
    TYPE_CODE,
    TYPE_STREAM,
    TYPE_REGEXP_DATA,
    TYPE_CLOSURE,
    TYPE_MAP = TYPE_CLOSURE + 32,
    TYPE_UNUSED,
};

enum { KIND_REGEXP = 3, KIND_SPARKPLUG = 10, KIND_MAGLEV, KIND_TURBOFAN };

// clang-format off
#define FAKE_SOURCE "// app\r\nfunction inner() {\n  return 1;\n}\nfunction outer() {\n  first();\n  inner();\n}"
// clang-format on
enum { AT_INNER = 22, AT_RETURN = 29, AT_OUTER = 55, AT_FIRST = 62, AT_CALL = 73 };

struct fake_v8 {
    uint8_t bytes[FAKE_BYTES];
    struct saved_pages pages;
    uint64_t next, maps[TYPE_UNUSED];
    struct v8 *v8;
    struct runtime_walk walk;
    uint64_t script, outer, inner, bytecode, closure;
    uint64_t sparkplug, maglev, turbofan, regexp, wasm; // their first instructions
};

static inline void fake_put(struct fake_v8 *fake, uint64_t address, const void *data, size_t size)
{
    memcpy(fake->bytes + (address - FAKE_START), data, size);
}

static inline void fake_set(struct fake_v8 *fake, uint64_t address, uint64_t value)
{
    fake_put(fake, address, &value, sizeof value);
}

static inline uint64_t smi(int64_t value)
{
    return (uint64_t)value << 32;
}

// All start at a multiple of 32, so that any may be a stream.
static inline uint64_t fake_block(struct fake_v8 *fake, const void *data, size_t size, size_t room)
{
    uint64_t address = fake->next;
    fake_put(fake, address, data, size);
    fake->next += (size + room + 31) / 32 * 32;
    return address;
}

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})
#define OBJECT(type, ...) (fake_block(fake, WORDS(fake->maps[type], __VA_ARGS__), 0) + 1)
#define ARRAY(...) OBJECT(TYPE_ARRAY, smi(sizeof((uint64_t[]){__VA_ARGS__}) / WORD), __VA_ARGS__)
#define BYTES(type, text) fake_bytes(fake, type, text, sizeof(text) - 1)

static inline uint64_t fake_bytes(struct fake_v8 *fake, int type, const void *bytes, size_t size)
{
    uint64_t address = fake_block(fake, WORDS(fake->maps[type], smi((int64_t)size)), size);
    fake_put(fake, address + ARRAY_ITEMS, bytes, size);
    return address + 1;
}

static inline uint64_t packed_position(uint32_t source, uint32_t scope)
{
    return (uint64_t)(source + 1) << 1 | (uint64_t)(scope + 1) << 31;
}

static inline uint64_t fake_positions(struct fake_v8 *fake, struct v8_position first,
                                      struct v8_position second)
{
    CLEANUP(buffer_free) struct buffer table = {0};
    uint64_t before = packed_position(first.source, first.scope);
    int64_t step = (int64_t)(packed_position(second.source, second.scope) - before);
    buffer_varint(&table, (first.offset + 1) * UINT64_C(2));
    buffer_varint(&table, before * 2);
    buffer_varint(&table, (second.offset - first.offset) * UINT64_C(2));
    buffer_varint(&table, step < 0 ? (uint64_t)-step * 2 - 1 : (uint64_t)step * 2);
    return fake_bytes(fake, TYPE_ARRAY, table.items, table.count);
}

// Its three bytecodes have 1, 2 and 1 bytes; the last two are at `last`.
static inline uint64_t fake_function(struct fake_v8 *fake, uint64_t name, uint32_t literal,
                                     uint32_t start, uint32_t first, uint32_t last)
{
    enum { HAS_NAME = 1 << 12 };
    uint64_t table = fake_positions(fake, (struct v8_position){0, NO_ID, first},
                                    (struct v8_position){1, NO_ID, last});
    fake->bytecode = OBJECT(TYPE_BYTECODE, smi(4), 0, table, 0, 0, 0, 0, 0x02000302);
    uint64_t scope = OBJECT(TYPE_SCOPE, HAS_NAME, 0, 0, smi(start), smi(start + 9), name, 0);
    return OBJECT(TYPE_SHARED, fake->bytecode, 0, scope, 0, fake->script, 0, smi(literal));
}

static inline uint64_t fake_code(struct fake_v8 *fake, uint32_t kind, uint64_t data, uint64_t table)
{
    uint64_t stream =
        fake_block(fake, WORDS(fake->maps[TYPE_STREAM], 0, 0, 0), 2 * FAKE_CODE_BYTES);
    uint64_t start = stream + 32;
    fake_set(fake, stream + WORD,
             OBJECT(TYPE_CODE, data, table, 0, stream + 1, start, smi(kind), FAKE_CODE_BYTES));
    return start;
}

// It has one check, in `inner`, and one call there.
static inline uint64_t fake_optimized(struct fake_v8 *fake, uint32_t kind, int id)
{
    // Two frames, with a value between. The second translation repeats all but the last frame.
    uint64_t translations = BYTES(TYPE_ARRAY, "\x0e\0\4\4"
                                              "\1\2\0\0\0\x25\1\0\2\0\0"
                                              "\x0e\x0f\4\4"
                                              "\x2f\1\2\2\0\0");
    const uint64_t call[] = {packed_position(AT_CALL, NO_ID), 1};
    uint64_t data =
        ARRAY(translations, smi(1), 0, ARRAY(fake->outer, fake->inner), 0, 0, smi(id), fake->outer,
              fake_bytes(fake, TYPE_ARRAY, call, sizeof call), smi(FAKE_FIRST_EXIT), smi(1), smi(1),
              0, 0, smi(-1), 0, smi(15), smi(FAKE_CALL_END));
    uint64_t table = kind == KIND_MAGLEV
                         ? BYTES(TYPE_ARRAY, "")
                         : fake_positions(fake, (struct v8_position){0, NO_ID, AT_FIRST},
                                          (struct v8_position){30, 0, AT_RETURN});
    uint64_t start = fake_code(fake, kind, data, table);
    const uint8_t check[] = {0x0f, 0x85, FAKE_FIRST_EXIT - FAKE_CHECK_END, 0, 0, 0};
    fake_put(fake, start + FAKE_CHECK_END - sizeof check, check, sizeof check);
    const uint8_t slow_path[] = {0x0f, 0x85, 48 - 10, 0, 0, 0};
    fake_put(fake, start + 10 - sizeof slow_path, slow_path, sizeof slow_path);
    const uint32_t safepoints[] = {0, 1, 0x91, 0,
                                   FAKE_CALL_END | 2 << 8 | (FAKE_FIRST_EXIT + 5) << 16};
    fake_put(fake, start + FAKE_CODE_BYTES, safepoints, sizeof safepoints);
    return start;
}

// Returns the address of V8's pointer to its code manager.
static inline uint64_t fake_wasm(struct fake_v8 *fake)
{
    static const char wire[] = "\0asm\1\0\0\0\0\x0d\4name\1\6\1\7\3add";
    uint64_t bytes = fake_block(fake, wire, sizeof wire, 0);
    uint64_t module =
        fake_block(fake, WORDS(fake_block(fake, WORDS(bytes, sizeof wire - 1), 0)), 1024);
    fake->wasm = 0x7000000;
    uint64_t record =
        fake_block(fake, WORDS(module, fake->wasm, 0, 0, 64, 0, 0, 7, 0, 0, 0, 0, 2 << 2), 0);
    uint64_t unsorted = fake_block(fake, WORDS(record), 0);
    fake_put(fake, module + 64, WORDS(unsorted, unsorted + WORD, unsorted + WORD));
    uint64_t manager = fake_block(fake, WORDS(0), 128);
    fake_set(
        fake, manager + 48,
        fake_block(fake, WORDS(0, manager + 40, 0, 0, fake->wasm, fake->wasm + 4096, module), 0));
    return fake_block(fake, WORDS(manager), 0);
}

static inline void fake_heap(struct fake_v8 *fake)
{
    fake->maps[TYPE_MAP] = fake->next + 1;
    fake_block(fake, WORDS(fake->maps[TYPE_MAP], smi(TYPE_MAP)), 0);
    for (int type = 0; type <= TYPE_CLOSURE; type++)
        if (type == TYPE_STRING || type == TYPE_CONS || type >= TYPE_ODDBALL)
            fake->maps[type] = OBJECT(TYPE_MAP, smi(type));
    uint64_t none = OBJECT(TYPE_ODDBALL, 0);
    uint64_t file = OBJECT(TYPE_CONS, smi(6), BYTES(TYPE_STRING, "app"), BYTES(TYPE_STRING, ".js"));
    fake->script = OBJECT(TYPE_SCRIPT, BYTES(TYPE_STRING, FAKE_SOURCE), file, 0, 0, 0, 0, 0, smi(5),
                          0, 0, 0, 0, 0, none, none);
    fake->inner =
        fake_function(fake, BYTES(TYPE_STRING, "inner"), 1, AT_INNER, AT_RETURN, AT_RETURN);
    fake->outer = fake_function(fake, BYTES(TYPE_STRING, "outer"), 2, AT_OUTER, AT_FIRST, AT_CALL);
    fake->closure = OBJECT(TYPE_CLOSURE, 0, 0, 0, fake->outer);
    fake_set(fake, FAKE_FRAME + FRAME_CLOSURE, fake->closure);
    fake->sparkplug =
        fake_code(fake, KIND_SPARKPLUG, fake->bytecode, BYTES(TYPE_ARRAY, "\x0a\x0a\x0a\x0a"));
    fake->maglev = fake_optimized(fake, KIND_MAGLEV, 1);
    fake->turbofan = fake_optimized(fake, KIND_TURBOFAN, 2);
    fake->regexp = fake_code(fake, KIND_REGEXP, 0, 0);
    fake_set(fake, FAKE_FRAME + 4 * WORD,
             OBJECT(TYPE_REGEXP_DATA, 0, BYTES(TYPE_STRING, "a+b"), 0, 0, 0, 0,
                    load_u64(fake->bytes + (fake->regexp - 3 * WORD - FAKE_START), false)));
}

static inline struct fake_v8 *fake_v8_create(void)
{
    struct fake_v8 *fake = xcalloc(1, sizeof *fake);
    fake->pages = (struct saved_pages){FAKE_START, fake->bytes, FAKE_BYTES};
    fake->next = FAKE_STACK + FAKE_STACK_BYTES;
    fake_set(fake, FAKE_START, FAKE_BYTES);
    fake_heap(fake);
    struct v8_layout layout = {
        .release = v8_release_of(13, 6),
        .baseline_kind = KIND_SPARKPLUG,
        .function_shared = 32,
        .shared_scope = 24,
        .shared_script = 40,
        .shared_flags = 56,
        .bytecode_data = 64,
        .function_type = TYPE_CLOSURE,
        .shared_type = TYPE_SHARED,
        .scope_type = TYPE_SCOPE,
        .script_type = TYPE_SCRIPT,
        .bytecode_type = TYPE_BYTECODE,
        .code_type = TYPE_CODE,
        .interpreter_data_type = TYPE_UNUSED,
        .debug_info_type = TYPE_UNUSED,
        .feedback_type = TYPE_UNUSED,
        .regexp_type = TYPE_UNUSED,
        .oddball_type = TYPE_ODDBALL,
        .map_type = TYPE_MAP,
        .stream_type = TYPE_STREAM,
        .regexp_data_type = TYPE_REGEXP_DATA,
        .deopt_literals = 3,
        .wasm_state = fake_wasm(fake),
        .bytecode_count = 4,
        .bytecode_sizes = {1, 1, 1, 2},
    };
    struct reader_options options = {.reader.next_made_up_address = MADE_UP_ADDRESSES,
                                     .architecture = ARCH_X86_64,
                                     .memory = remote_memory_of_saved(&fake->pages, 1)};
    fake->v8 = (struct v8 *)v8_open_layout(&options, &layout);
    fake->v8->time_ns = NS_PER_SECOND;
    fake->walk = (struct runtime_walk){.stack = fake->bytes + (FAKE_STACK - FAKE_START),
                                       .stack_start = FAKE_STACK,
                                       .stack_bytes = FAKE_STACK_BYTES};
    return fake;
}

static inline void fake_v8_destroy(struct fake_v8 *fake)
{
    code_source_destroy(&fake->v8->reader.source);
    free(fake);
}

static inline struct v8_frame fake_frame(const struct fake_v8 *fake)
{
    struct v8_frame frame = {.walk = &fake->walk, .pointer = FAKE_FRAME};
    frame.closure = frame_slot(&frame, FRAME_CLOSURE);
    return frame;
}
