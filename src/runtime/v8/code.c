// What code is at an address. The instructions of all but WebAssembly lie in an object on the heap,
// an InstructionStream, whose header leads to its Code.
#include "runtime/v8/deopt_data.h"

// In less time, code that was on a stack cannot die, be swept, and be followed by other hot code.
#define PROMPT_READ_NS (100 * NS_PER_MS)

enum { PAGE_BYTES = 256 << 10, SCAN_BYTES = 4096, CODE_ALIGNMENT = 32, MAX_CODE_BYTES = 8 << 20 };
enum { KIND_MASK = 15, MAX_DOUBLINGS = 12, MAX_DEAD_CODE = 4096, MAX_PATTERN_UNITS = 512 };
// Kinds of code: the first four from that of a RegExp, the others from Sparkplug's.
enum { BUILTIN = -1, WASM_TO_CAPI = 2, WASM_TO_JS = 3, JS_TO_WASM = 4, MAGLEV = 1, TURBOFAN = 2 };

static bool read_header(struct v8 *v8, uint64_t start, struct code_header *ret)
{
    const struct v8_release *release = v8->layout.release;
    uint64_t stream = start - release->stream_header + 1;
    if (v8_type(v8, stream) != v8->layout.stream_type)
        return false;
    uint64_t object = release->code_start ? v8_field(v8, stream, WORD) : stream;
    if (v8_type(v8, object) != v8->layout.code_type ||
        (release->code_start && v8_field(v8, object, release->code_start) != start))
        return false;
    *ret = (struct code_header){.object = object,
                                .start = start,
                                .size = remote_u32(v8->memory, object - 1 + release->code_size),
                                .kind = remote_u32(v8->memory, object - 1 + release->code_flags) &
                                        KIND_MASK,
                                .data = v8_field(v8, object, release->code_data),
                                .position_table = v8_field(v8, object, release->code_positions)};
    return ret->size && ret->size <= MAX_CODE_BYTES;
}

// Goes back to the nearest header. Only large code reaches past the start of a page.
static bool scan_for_header(struct v8 *v8, uint64_t address, bool trusts_map,
                            struct code_header *ret)
{
    uint32_t header_bytes = v8->layout.release->stream_header;
    uint64_t limit =
        trusts_map ? subtract_saturating(address, MAX_CODE_BYTES) : address & -(uint64_t)PAGE_BYTES;
    uint64_t block = 0, words[SCAN_BYTES / WORD];
    for (uint64_t at = (address & -(uint64_t)CODE_ALIGNMENT) - header_bytes;
         at > limit && at < address; at -= CODE_ALIGNMENT) {
        if (block != (at & -(uint64_t)SCAN_BYTES)) {
            block = at & -(uint64_t)SCAN_BYTES;
            if (!remote_memory_read(v8->memory, block, words, sizeof words))
                break;
        }
        uint64_t map = words[(at - block) / WORD];
        if (trusts_map ? map != v8->stream_map : !is_object(map) || map >> 48 || !(map >> 16))
            continue;
        if (read_header(v8, at + header_bytes, ret)) {
            v8->stream_map = map;
            return address - ret->start < ret->size;
        }
        if (trusts_map && address - at > PAGE_BYTES)
            break;
    }
    return false;
}

static struct code_page *page_of(struct v8 *v8, uint64_t address)
{
    uint32_t id = id_map_number(&v8->page_ids, address / PAGE_BYTES);
    if (id == v8->pages.count)
        vec_push(&v8->pages, (struct code_page){0});
    return &v8->pages.items[id];
}

bool v8_is_code_page(const struct v8 *v8, uint64_t address)
{
    uint32_t id = id_map_get(&v8->page_ids, address / PAGE_BYTES);
    return id != NO_ID && v8->pages.items[id].has_code;
}

// Another JIT in the process may have made the code, so a page without a header is searched ever
// more rarely.
bool v8_find_header(struct v8 *v8, uint64_t address, struct code_header *ret)
{
    struct code_page *page = page_of(v8, address);
    if (!page->has_code && v8->time_ns < page->next_search_ns)
        return false;
    // All isolates have the same map, but for those of old releases.
    bool is_found = (v8->stream_map && scan_for_header(v8, address, true, ret)) ||
                    scan_for_header(v8, address, false, ret);
    page->has_code |= is_found;
    page->next_search_ns = v8->time_ns + (NS_PER_MS << page->failures);
    page->failures += page->failures < MAX_DOUBLINGS;
    return is_found;
}

struct v8_code *v8_add_code(struct v8 *v8, struct v8_code code)
{
    code.id = (uint32_t)v8->codes.count;
    vec_push(&v8->codes, arena_copy(&v8->arena, &code, sizeof code));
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
    vec_push(&v8->dead_code, code);
    if (v8->dead_code.count < 2 * MAX_DEAD_CODE)
        return;
    for (size_t i = 0; i < MAX_DEAD_CODE; i++) {
        v8_drop_details(v8->dead_code.items[i]);
        v8->dead_code.items[i] = v8->dead_code.items[MAX_DEAD_CODE + i];
    }
    v8->dead_code.count = MAX_DEAD_CODE;
}

static struct v8_code *begin_code(struct v8 *v8, struct v8_code found)
{
    found.bytes = xmalloc(found.size);
    if (!remote_memory_read(v8->memory, found.start, found.bytes, found.size))
        v8_drop_details(&found);
    struct v8_code *code = v8_add_code(v8, found);
    struct range range = {code->start, code->start + code->size, code->id};
    for (struct range old; range_set_take(&v8->living_code, range.start, range.end, &old);)
        end_code(v8, v8->codes.items[old.id]);
    range_set_add(&v8->living_code, range);
    reader_load(&v8->reader, code->start, code->size, code->id, v8->time_ns);
    if (code->function)
        code->function->compiled = code;
    return code;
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
           known->name == found->name && (!found->function || known->function == found->function);
}

static struct v8_code *begin_optimized(struct v8 *v8, const struct code_header *header,
                                       const struct v8_frame *frame, struct v8_code found)
{
    struct deopt_data data;
    if (!deopt_data_read(v8, header, &data) || !(found.function = v8_function(v8, data.shared)))
        return NULL;
    uint64_t running = v8_shared_of_closure(v8, frame->closure);
    if (v8->read_ns - v8->time_ns > PROMPT_READ_NS && running && running != data.shared &&
        v8_shared_of_closure(v8, frame->entered_closure) != data.shared)
        return NULL;
    struct v8_code *code = begin_code(v8, found);
    deopt_read_positions(v8, header, &data, code);
    if (code->tier == TIER_MID)
        v8_read_maglev_positions(v8, header, &data, code);
    return code;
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
    if (found.tier == TIER_MID || found.tier == TIER_OPTIMIZED)
        return begin_optimized(v8, header, frame, found);
    struct v8_code *code = begin_code(v8, found);
    if (code->tier == TIER_BASELINE)
        v8_read_baseline_positions(v8, header, code);
    return code;
}

struct v8_code *v8_code_at(struct v8 *v8, uint64_t address, const struct v8_frame *frame)
{
    struct range range;
    struct v8_code *known = range_set_first(&v8->living_code, address, address + 1, &range)
                                ? v8->codes.items[range.id]
                                : NULL;
    if (known && check_is_fresh(v8, known->check, frame->closure))
        return known;
    v8_refresh(v8);
    struct code_header header;
    struct v8_code found, *code;
    bool has_header = known && !known->wasm_code && read_header(v8, known->start, &header) &&
                      address - header.start < header.size;
    if (!has_header && v8_find_wasm(v8, address, known, &found))
        code = is_same_code(known, &found) ? known : begin_code(v8, found);
    else if (has_header || v8_find_header(v8, address, &header))
        code = code_of_header(v8, &header, frame, known);
    else
        return known && check_outlasts(v8, known->check, frame->closure) ? known : NULL;
    if (code)
        code->check = (struct last_check){v8->read_ns, frame->closure};
    return code;
}
