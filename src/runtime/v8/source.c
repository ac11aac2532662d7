// What has been read, as code events and their details. A load's key is the code's id.
#include "runtime/v8/engine.h"

#include "base/arena_array.h"

uint64_t v8_load_interpreted(struct v8 *v8, struct v8_function *function)
{
    struct v8_code *code = function->interpreted;
    if (!code->start)
        code->start = reader_load_made_up(&v8->reader, code->size, code->id, v8->time_ns);
    return code->start;
}

uint64_t v8_load_unread(struct v8 *v8)
{
    if (!v8->unread) {
        v8->unread = v8_add_code(v8, (struct v8_code){.size = 1, .name = UNREAD_CODE_NAME});
        v8->unread->start = reader_load_made_up(&v8->reader, 1, v8->unread->id, v8->time_ns);
    }
    return v8->unread->start;
}

static struct function_name name_of(const struct v8_function *function)
{
    struct code_position start = v8_place(function->script, function->start);
    return (struct function_name){.name = *function->name ? function->name : "(anonymous)",
                                  .file = start.file,
                                  .line = start.line,
                                  .column = start.column};
}

// As V8 spells it in a dump, and with the tier's name.
static void describe_function(const struct v8_code *code, struct arena *arena,
                              struct code_details *ret)
{
    static const struct {
        const char *mark, *word;
    } tiers[TIER_COUNT] = {[TIER_INTERPRETER] = {"~", "Ignition"},
                           [TIER_BASELINE] = {"^", "Sparkplug"},
                           [TIER_MID] = {"+", "Maglev"},
                           [TIER_OPTIMIZED] = {"*", "TurboFan"}};
    ret->function = name_of(code->function);
    ret->tier_word = tiers[code->tier].word;
    AUTO_FREE char *raw = xasprintf(
        "JS:%s%s %s:%u:%u", tiers[code->tier].mark, code->function->name,
        ret->function.file ? ret->function.file : "", ret->function.line, ret->function.column);
    ret->raw_name = arena_text(arena, raw, strlen(raw));
    ret->is_final = ret->awaits_source_map = true;
}

static struct code_position place_in(const struct v8_code *code, const uint32_t *calls,
                                     uint32_t scope, uint32_t source)
{
    const struct v8_function *function =
        scope == NO_ID ? code->function : code->scopes.items[scope].function;
    struct code_position position = v8_place(function->script, source);
    position.inlined = scope == NO_ID ? NO_ID : calls[scope];
    return position;
}

static void describe_positions(const struct v8_code *code, struct arena *arena,
                               struct code_details *ret)
{
    uint32_t *calls = arena_array(arena, code->scopes.count, sizeof *calls);
    ret->inlines = arena_array(arena, code->scopes.count, sizeof *ret->inlines);
    vec_each (scope, &code->scopes) {
        if (!scope->function)
            continue;
        struct code_position call = place_in(code, calls, scope->caller, scope->call);
        calls[scope - code->scopes.items] = ret->inline_count;
        ret->inlines[ret->inline_count++] =
            (struct inlined_call){.function = name_of(scope->function),
                                  .call_file = call.file,
                                  .call_line = call.line,
                                  .call_column = call.column,
                                  .caller = call.inlined};
    }
    ret->positions = arena_array(arena, code->positions.count, sizeof *ret->positions);
    vec_each (position, &code->positions) {
        struct code_position place = place_in(code, calls, position->scope, position->source);
        place.offset = position->offset;
        if (place.offset < code->size)
            ret->positions[ret->position_count++] = place;
    }
}

static void add_text(const struct v8_function *function, struct code_details *ret)
{
    const struct v8_script *script = function ? function->script : NULL;
    if (script && script->text.count)
        ret->texts[ret->text_count++] = (struct script_text){.file = script->file,
                                                             .bytes = script->text.items,
                                                             .size = script->text.count,
                                                             .hash = script->text_hash};
}

bool v8_describe(struct code_source *source, const struct code_event *load, enum code_parts parts,
                 struct arena *arena, struct code_details *ret)
{
    const struct v8 *v8 = (const struct v8 *)source;
    const struct v8_code *code = v8->codes.items[load->key];
    *ret = (struct code_details){
        .raw_name = code->name, .size = code->size, .architecture = v8->architecture};
    if (parts & CODE_BYTES && code->bytes)
        ret->bytes = arena_copy(arena, code->bytes, code->size);
    // The grammar gives the others their tiers' names.
    if (code->function || code->tier == TIER_STUB)
        ret->tier = code->tier;
    if (!code->function)
        return true;
    describe_function(code, arena, ret);
    ret->texts = arena_array(arena, code->scopes.count + 1, sizeof *ret->texts);
    add_text(code->function, ret);
    if (!(parts & CODE_POSITIONS))
        return true;
    describe_positions(code, arena, ret);
    vec_each (scope, &code->scopes)
        add_text(scope->function, ret);
    return true;
}
