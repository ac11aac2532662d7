// What code is at an address, and for how long.
#include "runtime/v8/deopt_data.h"

#include "base/text.h"

enum { MAX_DEAD_CODE = 4096, MAX_PATTERN_UNITS = 512 };
// Kinds of code: the first four from that of a RegExp, the others from Sparkplug's.
enum { BUILTIN = -1, WASM_TO_CAPI = 2, WASM_TO_JS = 3, JS_TO_WASM = 4, MAGLEV = 1, TURBOFAN = 2 };

struct v8_code *v8_add_code(struct v8 *v8, struct v8_code code)
{
    code.id = (uint32_t)v8->codes.count;
    vec_push(&v8->codes, copy_of_bytes(&code, sizeof code));
    return vec_last(&v8->codes);
}

void v8_drop_details(struct v8_code *code)
{
    free(code->bytes);
    code->bytes = NULL;
    vec_free(&code->positions);
    vec_free(&code->scopes);
    vec_free(&code->lazy_exits);
}

// The sink stores code within a second or so, and needs the details until then.
static void end_code(struct v8 *v8, struct v8_code *code)
{
    if (code->function && code->function->compiled == code)
        code->function->compiled = NULL;
    if (code->was_sampled)
        v8_note_reuse(v8, code->check);
    vec_push(&v8->dead_code, code);
    if (v8->dead_code.count < 2 * MAX_DEAD_CODE)
        return;
    for (size_t i = 0; i < MAX_DEAD_CODE; i++) {
        v8_drop_details(v8->dead_code.items[i]);
        v8->dead_code.items[i] = v8->dead_code.items[MAX_DEAD_CODE + i];
    }
    v8->dead_code.count = MAX_DEAD_CODE;
}

struct v8_code *v8_living_code(const struct v8 *v8, uint64_t start, uint64_t end)
{
    struct range range;
    return range_set_first(&v8->living_code, start, end, &range) ? v8->codes.items[range.id] : NULL;
}

static void end_range(struct v8 *v8, uint64_t start, uint64_t end)
{
    for (struct range old; range_set_take(&v8->living_code, start, end, &old);)
        end_code(v8, v8->codes.items[old.id]);
}

static bool is_optimized(const struct v8_code *code)
{
    return code->tier == TIER_MID || code->tier == TIER_OPTIMIZED;
}

static uint64_t compilation_key(const struct v8_code *code)
{
    return hash_pair((uintptr_t)code->function, hash_pair(code->serial, code->size));
}

// Code that ends just as its like begins counts as moved, and not as compiled again.
static void end_old_place(struct v8 *v8, const struct v8_code *code)
{
    uint32_t *id = id_map_slot(&v8->compilation_ids, compilation_key(code));
    const struct v8_code *old = *id == NO_ID ? NULL : v8->codes.items[*id];
    *id = code->id;
    if (!old || v8_living_code(v8, old->start, old->start + 1) != old)
        return;
    vec_push(
        &v8->reader.source.events,
        (struct code_event){.time_ns = v8->time_ns, .address = old->start, .change = CODE_UNLOAD});
    end_range(v8, old->start, old->start + 1);
}

static struct v8_code *begin_code(struct v8 *v8, struct v8_code found)
{
    struct v8_code *code = v8_add_code(v8, found);
    if (is_optimized(code))
        end_old_place(v8, code);
    end_range(v8, code->start, code->start + code->size);
    range_set_add(&v8->living_code,
                  (struct range){code->start, code->start + code->size, code->id});
    reader_load(&v8->reader, code->start, code->size, code->id, v8->time_ns);
    return code;
}

// `header` is NULL for WebAssembly.
static void read_details(struct v8 *v8, const struct code_header *header, struct v8_code *code)
{
    code->was_sampled = true;
    code->bytes = xmalloc(code->size);
    if (!remote_memory_read(v8->memory, code->start, code->bytes, code->size))
        v8_drop_details(code);
    if (!code->function)
        return;
    code->function->compiled = code;
    struct deopt_data data;
    if (code->tier == TIER_BASELINE) {
        v8_read_baseline_positions(v8, header, code);
    } else if (deopt_data_read(v8, header, &data)) {
        deopt_read_positions(v8, header, &data, code);
        if (code->tier == TIER_MID)
            v8_read_maglev_positions(v8, header, &data, code);
    }
}

// data = tag source flags code...; the code may be in a wrapper.
static const char *pattern_in(struct v8 *v8, uint64_t regexp, uint64_t code)
{
    enum { REGEXP_DATA = 24, DATA_WORDS = 9 };
    uint64_t data = v8_follow(v8, regexp);
    if (v8_type(v8, data) == v8->layout.regexp_type)
        data = v8_follow(v8, v8_field(v8, data, REGEXP_DATA));
    else if (!v8->layout.regexp_data_type || v8_type(v8, data) != v8->layout.regexp_data_type)
        return NULL;
    uint64_t source = v8_field(v8, data, v8->layout.regexp_data_type ? 2 * WORD : 3 * WORD);
    for (int64_t i = 4; i < DATA_WORDS; i++) {
        uint64_t field = v8_field(v8, data, i * WORD);
        if (field != code && v8_field(v8, field, WORD) != code)
            continue;
        CLEANUP(buffer_free) struct buffer name = {0};
        buffer_append(&name, "RegExp:");
        return v8_read_text(v8, source, MAX_PATTERN_UNITS, &name)
                   ? pool_text(&v8->strings, buffer_text(&name))
                   : NULL;
    }
    return NULL;
}

// The code does not lead to its RegExp, but that is the last of its nine arguments.
static const char *name_regexp(struct v8 *v8, const struct code_header *header,
                               const struct v8_frame *frame)
{
    enum { FIRST_SLOT = 2, LAST_SLOT = 12 };
    const char *name = NULL;
    for (int slot = FIRST_SLOT; slot <= LAST_SLOT && !name; slot++)
        name = pattern_in(v8, frame_slot(frame, slot * WORD), header->object);
    return name;
}

static const char *stub_name(int32_t after_regexp)
{
    return after_regexp == BUILTIN        ? NULL // the interpreter's entry, copied for one function
           : after_regexp == WASM_TO_CAPI ? "wasm-to-capi"
           : after_regexp == WASM_TO_JS   ? "wasm-to-js"
           : after_regexp == JS_TO_WASM   ? "js-to-wasm"
                                          : "wasm-entry";
}

// Sets as much as tells code from other code in the same place. False if that cannot be read.
static bool identify(struct v8 *v8, const struct code_header *header, const struct v8_frame *frame,
                     struct v8_code *ret)
{
    *ret = (struct v8_code){.start = header->start, .size = header->size};
    int32_t after_baseline = (int32_t)header->kind - v8->layout.baseline_kind;
    int32_t after_regexp = (int32_t)header->kind - v8->layout.release->regexp_kind;
    if (after_baseline > 0) {
        ret->tier = after_baseline == MAGLEV ? TIER_MID : TIER_OPTIMIZED;
        ret->serial = deopt_optimization_id(v8, header);
        return ret->serial != NO_ID;
    }
    if (after_baseline == 0) {
        ret->tier = TIER_BASELINE;
        ret->function = v8_function_of_bytecode(v8, v8_bytecode_in(v8, header->data), frame);
        return ret->function;
    }
    ret->tier = after_regexp ? TIER_STUB : TIER_REGEXP;
    ret->name = after_regexp ? stub_name(after_regexp) : name_regexp(v8, header, frame);
    return ret->name;
}

static bool has_same_place(const struct v8_code *a, const struct v8_code *b)
{
    return a && a->start == b->start && a->size == b->size && a->tier == b->tier;
}

static bool is_same_code(const struct v8_code *known, const struct v8_code *found)
{
    return has_same_place(known, found) && known->serial == found->serial &&
           compare_text(known->name, found->name) == 0 &&
           (!found->function || known->function == found->function);
}

// Returns its SharedFunctionInfo, or 0.
static uint64_t name_optimized(struct v8 *v8, const struct code_header *header,
                               struct v8_code *code)
{
    struct deopt_data data;
    code->function = deopt_data_read(v8, header, &data) ? v8_function(v8, data.shared) : NULL;
    return code->function ? data.shared : 0;
}

static struct v8_code *code_of_header(struct v8 *v8, const struct code_header *header,
                                      const struct v8_frame *frame, struct v8_code *known)
{
    struct v8_code found;
    if (!identify(v8, header, frame, &found))
        return has_same_place(known, &found) && check_outlasts(v8, known->check, frame->closure)
                   ? known
                   : NULL;
    if (is_same_code(known, &found))
        return known;
    if (is_optimized(&found)) {
        uint64_t shared = name_optimized(v8, header, &found);
        if (!shared || (!v8_read_is_prompt(v8) && !v8_frame_runs(v8, frame, shared)))
            return NULL;
    }
    return begin_code(v8, found);
}

struct v8_code *v8_code_at(struct v8 *v8, uint64_t address, const struct v8_frame *frame)
{
    struct v8_code *known = v8_living_code(v8, address, address + 1), *code, found;
    if (known && known->was_sampled && check_is_fresh(v8, known->check, frame->closure))
        return known;
    v8_refresh(v8);
    struct code_header header;
    bool has_header = known && !known->wasm_code && v8_read_header(v8, known->start, &header) &&
                      address - header.start < header.size;
    if (!has_header && v8_find_wasm(v8, address, known, &found))
        code = is_same_code(known, &found) ? known : begin_code(v8, found);
    else if (has_header || v8_find_header(v8, address, &header))
        code = code_of_header(v8, &header, frame, known);
    else
        return known && check_outlasts(v8, known->check, frame->closure) ? known : NULL;
    if (!code)
        return NULL;
    if (!code->was_sampled)
        read_details(v8, code->wasm_code ? NULL : &header, code);
    code->check = (struct last_check){v8->read_ns, frame->closure};
    return code;
}

void v8_note_compilation(struct v8 *v8, const struct code_header *header)
{
    struct v8_code found;
    if ((int32_t)header->kind <= v8->layout.baseline_kind ||
        !identify(v8, header, &(struct v8_frame){0}, &found) ||
        is_same_code(v8_living_code(v8, found.start, found.start + 1), &found) ||
        !name_optimized(v8, header, &found))
        return;
    found.check.time_ns = v8->read_ns;
    vec_push(&v8->survey.found, found);
}

void v8_load_compilations(struct v8 *v8)
{
    vec_each (found, &v8->survey.found) {
        const struct v8_code *other = v8_living_code(v8, found->start, found->start + found->size);
        if (found->check.time_ns <= v8->time_ns &&
            id_map_get(&v8->compilation_ids, compilation_key(found)) == NO_ID &&
            (!other || other->check.time_ns < found->check.time_ns))
            begin_code(v8, *found);
    }
    vec_keep_if(found, &v8->survey.found, found->check.time_ns > v8->time_ns);
}
