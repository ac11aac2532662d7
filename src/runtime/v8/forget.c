// Lets go of what V8 has freed, so that the reader's memory follows the program's. What the stack
// of a blocked thread needs is still in V8, and so is kept.
#include "runtime/v8/engine.h"

// Samples wait to be read, and may need what has just gone.
#define GRACE_NS NS_PER_SECOND

// Each item takes a few reads, so they are looked at only once there are a good many more.
enum { GROWTH_ONE_IN = 4, LEAST_GROWTH = 512 };

static size_t item_count(const struct v8 *v8)
{
    return v8->codes.count + v8->bytecodes.count + v8->script_ids.entries.count;
}

static bool is_recent(const struct v8 *v8, struct last_check check)
{
    return v8->time_ns < check.time_ns + GRACE_NS;
}

static void mark_code(struct v8_code *code);

static void mark_function(struct v8_function *function)
{
    if (!function || function->is_marked)
        return;
    function->is_marked = function->script->is_marked = true;
    mark_code(function->interpreted);
}

static void mark_code(struct v8_code *code)
{
    if (!code)
        return;
    code->is_marked = true;
    mark_function(code->function);
    vec_each (scope, &code->scopes)
        mark_function(scope->function);
}

static bool code_exists(struct v8 *v8, const struct v8_code *code)
{
    struct code_header header;
    struct v8_code found;
    return code->wasm_code
               ? v8_find_wasm(v8, code->start, code, &found) && found.serial == code->serial
               : v8_read_header(v8, code->start, &header) && header.size == code->size;
}

// The loads of code that has ended come with their unloads, for a forked child.
static void mark_what_lives(struct v8 *v8)
{
    const struct code_source *source = &v8->reader.source;
    for (size_t i = 0; i < source->events.count; i++) {
        const struct code_event *event = &source->events.items[i];
        if (event->change != CODE_LOAD || is_made_up_address(event->address))
            continue;
        struct v8_code *code = v8->codes.items[event->key];
        bool has_ended = i + 1 < source->events.count && event[1].change == CODE_UNLOAD;
        if (has_ended || is_recent(v8, code->check) || code_exists(v8, code))
            mark_code(code);
    }
    vec_each (known, &v8->bytecodes)
        if (is_recent(v8, known->check) || v8_bytecode_exists(v8, known))
            mark_function(known->function);
        else
            known->function = NULL;
    vec_each (found, &v8->survey.found)
        mark_function(found->function);
    mark_code(v8->unread);
}

// `new_ids` has NO_ID for what goes.
static void renumber(struct id_map *map, const uint32_t *new_ids)
{
    struct id_map old = *map;
    *map = (struct id_map){0};
    vec_each (entry, &old.entries)
        if (new_ids[entry->value] != NO_ID)
            *id_map_slot(map, entry->key) = new_ids[entry->value];
    id_map_free(&old);
}

static void renumber_places(struct v8 *v8, const uint32_t *new_ids)
{
    struct range_set old = v8->living_code;
    v8->living_code = (struct range_set){0};
    for (struct range range = {0}; range_set_first(&old, range.end, UINT64_MAX, &range);)
        if (new_ids[range.id] != NO_ID)
            range_set_add(&v8->living_code,
                          (struct range){range.start, range.end, new_ids[range.id]});
    range_set_free(&old);
    vec_each (event, &v8->reader.source.events)
        if (event->change == CODE_LOAD)
            event->key = new_ids[event->key];
    vec_keep_if(event, &v8->reader.source.events,
                event->change != CODE_LOAD || event->key != NO_ID);
}

static void sweep_codes(struct v8 *v8, struct string_pool *strings)
{
    vec_keep_if(code, &v8->dead_code, (*code)->is_marked);
    AUTO_FREE uint32_t *new_ids = xcalloc(v8->codes.count, sizeof *new_ids);
    uint32_t count = 0;
    vec_each (slot, &v8->codes) {
        struct v8_code *code = *slot;
        new_ids[slot - v8->codes.items] = code->is_marked ? count : NO_ID;
        if (!code->is_marked) {
            if (code->function && code->function->compiled == code)
                code->function->compiled = NULL;
            v8_drop_details(code);
            free(code);
            continue;
        }
        code->is_marked = false;
        code->name = pool_text(strings, code->name);
        code->id = count;
        v8->codes.items[count++] = code;
    }
    v8->codes.count = count;
    renumber_places(v8, new_ids);
    renumber(&v8->compilation_ids, new_ids);
}

static void sweep_bytecodes(struct v8 *v8)
{
    AUTO_FREE uint32_t *new_ids = xcalloc(v8->bytecodes.count, sizeof *new_ids);
    uint32_t count = 0;
    vec_each (known, &v8->bytecodes)
        new_ids[known - v8->bytecodes.items] = known->function ? count++ : NO_ID;
    vec_keep_if(known, &v8->bytecodes, known->function);
    renumber(&v8->bytecode_ids, new_ids);
}

static void sweep_functions(struct v8 *v8, struct string_pool *strings)
{
    AUTO_FREE uint32_t *new_ids = xcalloc(v8->functions.count, sizeof *new_ids);
    uint32_t count = 0;
    vec_each (slot, &v8->functions) {
        struct v8_function *function = *slot;
        new_ids[slot - v8->functions.items] = function->is_marked ? count : NO_ID;
        if (!function->is_marked) {
            free(function);
            continue;
        }
        function->is_marked = false;
        function->name = pool_text(strings, function->name);
        v8->functions.items[count++] = function;
    }
    v8->functions.count = count;
    renumber(&v8->function_ids, new_ids);
}

static void sweep_scripts(struct v8 *v8, struct string_pool *strings)
{
    AUTO_FREE uint32_t *new_ids = xcalloc(v8->scripts.count, sizeof *new_ids);
    uint32_t count = 0;
    vec_each (slot, &v8->scripts) {
        struct v8_script *script = *slot;
        new_ids[slot - v8->scripts.items] = script->is_marked ? count : NO_ID;
        if (!script->is_marked) {
            v8_drop_source(script);
            free(script);
            continue;
        }
        script->is_marked = false;
        script->file = pool_text(strings, script->file);
        v8->scripts.items[count++] = script;
    }
    v8->scripts.count = count;
    renumber(&v8->script_ids, new_ids);
}

void v8_forget_freed(struct v8 *v8)
{
    v8_read_anew(v8);
    mark_what_lives(v8);
    struct string_pool strings = {0};
    sweep_codes(v8, &strings);
    sweep_bytecodes(v8);
    sweep_functions(v8, &strings);
    sweep_scripts(v8, &strings);
    pool_free(&v8->strings);
    v8->strings = strings;
    v8_free_wasm(v8);
    v8->kept_items = item_count(v8);
}

void v8_compact(struct reader *reader)
{
    struct v8 *v8 = (struct v8 *)reader;
    if (v8->memory &&
        item_count(v8) >= v8->kept_items + v8->kept_items / GROWTH_ONE_IN + LEAST_GROWTH)
        v8_forget_freed(v8);
}
