#include "runtime/deno/inlining.h"

#include "base/arena_array.h"
#include "runtime/grammar.h"
#include "runtime/v8/names.h"

#define SEVERAL (NO_ID - 1)

static uint64_t place_key(const char *file, uint32_t line, uint32_t column)
{
    return hash_bytes(file, strlen(file), key_of_pair(line, column));
}

static bool is_same(const struct function_name *a, const struct function_name *b)
{
    return a->line == b->line && a->column == b->column && compare_text(a->file, b->file) == 0;
}

static void claim_place(struct place_owners *owners, uint32_t line, uint32_t column)
{
    const struct function_name *function = &vec_last(&owners->functions);
    uint32_t *owner = id_map_slot(&owners->by_place, place_key(function->file, line, column));
    if (*owner == NO_ID)
        *owner = (uint32_t)owners->functions.count - 1;
    else if (*owner != SEVERAL && !is_same(&owners->functions.items[*owner], function))
        *owner = SEVERAL;
}

static uint64_t place_of(const struct code_position *position)
{
    return key_of_pair(position->line, position->column);
}

// That rules out having inlined the function around it. It also rules out the Sparkplug code of an
// older V8, whose places are offsets into the bytecode and so lie near the start of the file.
static bool has_nothing_before(const struct code_details *code, uint64_t start)
{
    for (uint32_t i = 0; i < code->position_count; i++)
        if (place_of(&code->positions[i]) < start)
            return false;
    return start > key_of_pair(1, 1);
}

// Where the next function that has run starts. 0 if the dump does not list the interpreter's.
static uint64_t next_start(const struct place_owners *owners, const char *file, uint64_t start)
{
    uint64_t next = UINT64_MAX;
    bool is_listed = false;
    vec_each (other, &owners->starts) {
        is_listed |= other->file == file && other->place == start;
        if (other->file == file && other->place > start)
            next = MIN(next, other->place);
    }
    return is_listed ? next : 0;
}

static void index_code(struct place_owners *owners, const struct jit_code *code,
                       struct arena *arena)
{
    struct code_details details;
    struct parsed_name name = {.arena = arena};
    if (!code->source->ops->describe(code->source, &code->load, CODE_NAME, arena, &details) ||
        !v8_parse_name(details.raw_name, &name) || !name.file.length)
        return;
    const char *file = pool_slice(&owners->strings, name.file.text, name.file.length);
    uint64_t start = key_of_pair(name.line, name.column);
    if (name.tier == TIER_INTERPRETER) {
        vec_push(&owners->starts, (struct function_start){file, start});
        return;
    }
    if (!code->source->ops->describe(code->source, &code->load, CODE_POSITIONS, arena, &details) ||
        !has_nothing_before(&details, start))
        return;
    struct slice called = name.name.length ? name.name : slice_of("(anonymous)");
    vec_push(
        &owners->functions,
        (struct function_name){.name = pool_slice(&owners->strings, called.text, called.length),
                               .file = file,
                               .line = name.line,
                               .column = name.column});
    uint64_t end = name.tier == TIER_BASELINE ? UINT64_MAX : next_start(owners, file, start);
    for (uint32_t i = 0; i < details.position_count; i++) {
        const struct code_position *at = &details.positions[i];
        if (place_of(at) < end && compare_text(at->file, file) == 0)
            claim_place(owners, at->line, at->column);
    }
}

static void index_new_code(struct place_owners *owners, const struct space *space,
                           const struct process *process)
{
    CLEANUP(arena_free) struct arena arena = {0};
    size_t count = process_code_count(process), first = count;
    while (first &&
           space_code(space, process_code_id(process, first - 1)).from_ns > owners->indexed_ns)
        first--;
    for (size_t i = first; i < count; i++, arena_reset(&arena)) {
        struct jit_code code = space_code(space, process_code_id(process, i));
        owners->indexed_ns = MAX(owners->indexed_ns, code.from_ns);
        index_code(owners, &code, &arena);
    }
}

void find_inlined_calls(struct place_owners *owners, const struct space *space,
                        const struct process *process, struct arena *arena,
                        struct code_details *details)
{
    if (!details->position_count || (details->tier != TIER_MID && details->tier != TIER_OPTIMIZED))
        return;
    index_new_code(owners, space, process);
    CLEANUP(id_map_free) struct id_map calls = {0};
    details->inlines = arena_array(arena, details->position_count, sizeof *details->inlines);
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position *at = &details->positions[i];
        uint32_t owner =
            at->file ? id_map_get(&owners->by_place, place_key(at->file, at->line, at->column))
                     : NO_ID;
        if (owner >= SEVERAL || is_same(&owners->functions.items[owner], &details->function))
            continue;
        at->inlined = id_map_number(&calls, owner);
        details->inlines[at->inlined] =
            (struct inlined_call){.function = owners->functions.items[owner],
                                  .call_file = details->function.file,
                                  .caller = NO_ID};
    }
    details->inline_count = (uint32_t)calls.entries.count;
}

void place_owners_free(struct place_owners *owners)
{
    id_map_free(&owners->by_place);
    vec_free(&owners->functions);
    vec_free(&owners->starts);
    pool_free(&owners->strings);
}
