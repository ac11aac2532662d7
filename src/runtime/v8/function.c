// Functions. A closure (JSFunction) moves and dies young; all closures of a function share its
// SharedFunctionInfo and its bytecode, which move only in a full collection.
#include "runtime/v8/engine.h"

enum { SHARED_DATA = 8, MAX_NAME_UNITS = 1024, FUNCTION_TYPES = 17 };
enum { DEBUG_INFO_FIELDS = 4, FEEDBACK_FIELDS = 4 };

enum { SCOPE_FLAGS = 8, SCOPE_LOCAL_COUNT = 24, SCOPE_REST = 32, MAX_LISTED_LOCALS = 75 };
enum {
    SCOPE_TYPE = 0xf,
    HAS_SAVED_CLASS = 1 << 10,
    HAS_FUNCTION_NAME = 3 << 12,
    HAS_INFERRED_NAME = 1 << 14,
};

uint64_t v8_shared_of_closure(struct v8 *v8, uint64_t closure)
{
    closure = v8_follow(v8, closure);
    // Class constructors and builtin ones have types of their own.
    if ((uint32_t)(v8_type(v8, closure) - v8->layout.function_type) >= FUNCTION_TYPES)
        return 0;
    uint64_t shared = v8_follow(v8, v8_field(v8, closure, v8->layout.function_shared));
    return v8_type(v8, shared) == v8->layout.shared_type ? shared : 0;
}

bool v8_frame_runs(struct v8 *v8, const struct v8_frame *frame, uint64_t shared)
{
    return v8_shared_of_closure(v8, frame->closure) == shared ||
           v8_shared_of_closure(v8, frame->entered_closure) == shared;
}

uint64_t v8_bytecode_in(struct v8 *v8, uint64_t data)
{
    if (v8_type(v8, data) == v8->layout.code_type)
        data = v8_field(v8, data, v8->layout.release->code_data);
    if (v8_type(v8, data) == v8->layout.interpreter_data_type)
        data = v8_field(v8, data, WORD);
    return v8_type(v8, data) == v8->layout.bytecode_type ? data : 0;
}

uint64_t v8_bytecode_of_shared(struct v8 *v8, uint64_t shared)
{
    return v8_bytecode_in(v8, v8_field(v8, shared, SHARED_DATA));
}

uint64_t v8_script_of_shared(struct v8 *v8, uint64_t shared)
{
    uint64_t script = v8_field(v8, shared, v8->layout.shared_script);
    return v8_type(v8, script) == v8->layout.debug_info_type
               ? v8_field_of_type(v8, script, DEBUG_INFO_FIELDS, v8->layout.script_type)
               : script;
}

static uint32_t literal_number(struct v8 *v8, uint64_t shared)
{
    return remote_u32(v8->memory, shared - 1 + (uint64_t)v8->layout.shared_flags + 4);
}

// ScopeInfo = flags parameter_count local_count [start end] [module_variable_count]
//             (names... | table) local_infos... [saved_class] [name slot] [inferred_name] [start
//             end]
// The range comes first from V8 12.9 on. A module has no name, but one more field before the rest.
static bool read_scope(struct v8 *v8, uint64_t shared, struct v8_function *ret)
{
    uint64_t scope = v8_field(v8, shared, v8->layout.shared_scope);
    if (v8_type(v8, scope) != v8->layout.scope_type)
        return false;
    bool starts_with_range = v8->layout.release->scope_starts_with_range;
    uint64_t flags = v8_field(v8, scope, SCOPE_FLAGS) >> (starts_with_range ? 0 : 32);
    int64_t locals = small_integer(v8_field(v8, scope, SCOPE_LOCAL_COUNT));
    int64_t at = SCOPE_REST +
                 WORD * (2 * starts_with_range + locals +
                         (locals < MAX_LISTED_LOCALS ? locals : 1) + !!(flags & HAS_SAVED_CLASS));
    uint64_t name = 0;
    if (flags & HAS_FUNCTION_NAME) {
        name = v8_field(v8, scope, at);
        at += 2 * WORD;
    }
    bool is_unnamed = v8_is_text(v8, name) && !v8_string_length(v8, name);
    if (flags & HAS_INFERRED_NAME) {
        if (is_unnamed)
            name = v8_field(v8, scope, at);
        at += WORD;
    }
    int64_t range = starts_with_range ? SCOPE_REST : at;
    uint64_t start = v8_field(v8, scope, range), end = v8_field(v8, scope, range + WORD);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!is_small_integer(start) || !v8_read_text(v8, name, MAX_NAME_UNITS, &text))
        return false;
    ret->start = (uint32_t)small_integer(start);
    if (is_unnamed)
        ret->name = v8_written_name(v8, v8_script_source(v8, v8_script_of_shared(v8, shared)),
                                    ret->start, (uint32_t)small_integer(end));
    if (!ret->name)
        ret->name = pool_text(&v8->strings, buffer_text(&text));
    return true;
}

static void read_bytecode(struct v8 *v8, uint64_t bytecode, struct v8_function *function)
{
    uint32_t length = v8_length(v8, bytecode);
    if (!length)
        return;
    struct v8_code code = {
        .tier = TIER_INTERPRETER, .size = length + ENTRY_POSITION, .function = function};
    CLEANUP(buffer_free) struct buffer table = {0};
    if (v8_read_bytes(v8, v8_field(v8, bytecode, v8->layout.release->bytecode_positions), &table))
        v8_decode_positions(v8->layout.release, &table, &code.positions);
    vec_keep_if(position, &code.positions, position->offset < length && position->scope == NO_ID);
    vec_push(&code.positions,
             (struct v8_position){code.size - ENTRY_POSITION, NO_ID, function->start});
    vec_push(&code.positions, (struct v8_position){code.size - NO_LINE_POSITION, NO_ID, NO_ID});
    function->interpreted = v8_add_code(v8, code);
}

struct v8_function *v8_function(struct v8 *v8, uint64_t shared)
{
    if (v8_type(v8, shared) != v8->layout.shared_type)
        return NULL;
    struct v8_function read = {.script = v8_script(v8, v8_script_of_shared(v8, shared))};
    if (!read.script)
        return NULL;
    uint32_t literal = literal_number(v8, shared);
    uint64_t key = key_of_pair(read.script->serial, literal);
    uint32_t id = id_map_get(&v8->function_ids, key);
    if (id == NO_ID) {
        if (literal == 0) // the script's top level
            read.name = "";
        else if (!read_scope(v8, shared, &read))
            return NULL;
        id = *id_map_slot(&v8->function_ids, key) = (uint32_t)v8->functions.count;
        vec_push(&v8->functions, copy_of_bytes(&read, sizeof read));
    }
    struct v8_function *function = v8->functions.items[id];
    if (!function->interpreted)
        read_bytecode(v8, v8_bytecode_of_shared(v8, shared), function);
    return function;
}

// Differs for whatever takes the place of a SharedFunctionInfo.
static uint64_t shared_key(struct v8 *v8, uint64_t shared)
{
    return key_of_pair((uint32_t)v8_script_id(v8, v8_script_of_shared(v8, shared)),
                       literal_number(v8, shared));
}

static bool has_bytecode(struct v8 *v8, uint64_t shared, uint64_t bytecode)
{
    uint64_t own =
        v8_type(v8, shared) == v8->layout.shared_type ? v8_bytecode_of_shared(v8, shared) : 0;
    return own && (own == bytecode || own == v8_follow(v8, bytecode));
}

bool v8_bytecode_exists(struct v8 *v8, const struct known_bytecode *known)
{
    return has_bytecode(v8, known->shared, known->object) &&
           shared_key(v8, known->shared) == known->shared_key;
}

// Bytecode does not lead to its function, but the frame's closure does, and its feedback vector.
static uint64_t find_shared(struct v8 *v8, uint64_t bytecode, const struct v8_frame *frame)
{
    const uint64_t closures[] = {frame->closure, frame->entered_closure};
    for (size_t i = 0; i < COUNT_OF(closures); i++) {
        uint64_t shared = v8_shared_of_closure(v8, closures[i]);
        if (has_bytecode(v8, shared, bytecode))
            return shared;
    }
    for (int slot = FRAME_BYTECODE_OFFSET; slot >= FRAME_FEEDBACK; slot -= WORD) {
        uint64_t vector = frame_slot(frame, slot);
        uint64_t shared =
            v8_type(v8, vector) == v8->layout.feedback_type
                ? v8_field_of_type(v8, vector, FEEDBACK_FIELDS, v8->layout.shared_type)
                : 0;
        if (has_bytecode(v8, shared, bytecode))
            return shared;
    }
    return 0;
}

struct v8_function *v8_function_of_bytecode(struct v8 *v8, uint64_t bytecode,
                                            const struct v8_frame *frame)
{
    uint32_t id = id_map_get(&v8->bytecode_ids, bytecode);
    struct known_bytecode *known = id == NO_ID ? NULL : &v8->bytecodes.items[id];
    if (known && check_is_fresh(v8, known->check, frame->closure))
        return known->function;
    v8_refresh(v8);
    struct last_check check = {v8->read_ns, frame->closure};
    if (known && v8_bytecode_exists(v8, known)) {
        known->check = check;
        return known->function;
    }
    uint64_t shared = find_shared(v8, bytecode, frame);
    struct v8_function *function = v8_function(v8, shared);
    if (function && function->interpreted) {
        struct known_bytecode found = {function, bytecode, shared, shared_key(v8, shared), check};
        if (id_map_number(&v8->bytecode_ids, bytecode) == v8->bytecodes.count)
            vec_push(&v8->bytecodes, found);
        else if (known && known->function != function)
            v8_note_reuse(v8, known->check);
        if (known)
            *known = found;
        return function;
    }
    if (!known || !check_outlasts(v8, known->check, frame->closure))
        return NULL;
    // Other bytecode may have taken its place, and so have been what ran.
    return v8_type(v8, bytecode) != v8->layout.bytecode_type ||
                   frame->closure == known->check.closure
               ? known->function
               : NULL;
}
