#include "profile/symbolize_text.h"

#include "base/text.h"
#include "binary/demangle.h"
#include "runtime/runtimes.h"

#define KERNEL_LIBRARY "[kernel.kallsyms]"

// perf may pick another of a function's aliases, so not every name can be expected to agree.
enum { PERCENT_FOR_MAPPED = 50, PERCENT_FOR_GUESSED = 80 };

struct agreement {
    uint64_t agreeing, compared;
};

struct text_namer {
    struct profile *profile;
    struct function_table *functions;
    const struct named_frame *frames;
    bool with_inlines;
    const struct runtime *only_runtime; // among the text's libraries, or NULL
    VEC(struct agreement) agreements;   // by module
    struct arena arena;
};

static const struct named_frame *frame_of(const struct text_namer *namer,
                                          const struct location *location)
{
    return &namer->frames[location->named_frame - 1];
}

static const struct runtime *find_only_runtime(const struct event_log *log)
{
    CLEANUP(id_map_free) struct id_map seen = {0};
    const struct runtime *found = NULL;
    vec_each (frame, &log->named_frames) {
        size_t count = seen.entries.count;
        if (!frame->library || id_map_number(&seen, (uintptr_t)frame->library) < count)
            continue;
        const struct runtime *runtime = runtime_of_binary(runtimes, frame->library);
        if (runtime && found && runtime != found)
            return NULL;
        found = runtime ? runtime : found;
    }
    return found;
}

static struct agreement *agreement_of(struct text_namer *namer, const struct module *module)
{
    while (namer->agreements.count <= module_number(module))
        vec_push(&namer->agreements, (struct agreement){0});
    return &namer->agreements.items[module_number(module)];
}

// Aliases start at the same place, so where the text gives an offset, that decides.
static bool agrees(struct text_namer *namer, const struct location *location,
                   const struct named_frame *frame, const struct native_place *place)
{
    if (frame->has_symbol_offset &&
        frame->symbol_offset != place->svma + location->is_return - place->symbol.svma)
        return false;
    struct demangled names = demangle(place->symbol.name, &namer->arena);
    return starts_with(frame->symbol, place->symbol.name) || strstr(frame->symbol, names.name) ||
           (frame->has_symbol_offset && *place->symbol.name == '_');
}

static void compare_with_file(struct text_namer *namer, struct location *location)
{
    const struct named_frame *frame = frame_of(namer, location);
    while (frame->outer != NO_ID)
        frame = &namer->frames[frame->outer];
    location->svma = location->offset;
    if (!frame->symbol || frame->kind == FRAME_KERNEL)
        return;
    struct native_place place;
    arena_reset(&namer->arena);
    module_resolve(location->module, location->offset, false, &namer->arena, &place);
    location->svma = place.svma;
    if (place.gap == GAP_NONE) {
        struct agreement *agreement = agreement_of(namer, location->module);
        agreement->compared++;
        agreement->agreeing += agrees(namer, location, frame, &place);
    }
}

static void drop_doubtful_file(struct text_namer *namer, struct location *location)
{
    struct agreement agreement = *agreement_of(namer, location->module);
    uint64_t percent = location->is_guessed ? PERCENT_FOR_GUESSED : PERCENT_FOR_MAPPED;
    if (agreement.agreeing * 100 >= agreement.compared * percent &&
        (agreement.compared || !location->is_guessed))
        return;
    if (!location->is_guessed)
        location->address = location->offset;
    location->module = NULL;
    location->kind = LOCATION_NAMED;
}

static const char *library_of(const struct named_frame *frame, const struct location *location)
{
    if (location->module)
        return module_identity(location->module)->path;
    if (frame->library)
        return frame->library;
    return frame->kind == FRAME_KERNEL ? KERNEL_LIBRARY : UNKNOWN_NAME;
}

// Its position lives in the arena.
static struct code_details stated_function(struct text_namer *namer,
                                           const struct named_frame *frame)
{
    struct code_position position = {.line = frame->line, .inlined = NO_ID, .file = frame->file};
    struct code_details details = {
        .raw_name = frame->symbol,
        .is_final = true,
        .function = {frame->symbol, NULL, frame->file, frame->start_line, frame->start_column},
        .positions = arena_copy(&namer->arena, &position, sizeof position),
        .position_count = 1};
    space_apply_source_maps(namer->profile->replay.space, &details);
    return details;
}

// Without a library to tell, a name is JIT code's if it is in a grammar that cannot be mistaken.
static bool interpret(struct text_namer *namer, const struct location *location,
                      const struct named_frame *frame, struct code_details *ret)
{
    bool is_jit = location->kind == LOCATION_MEMORY;
    if (!is_jit && (frame->kind != FRAME_UNTOLD || location->module))
        return false;
    const struct runtime *runtime = process_runtime(location->process, frame->symbol).runtime;
    if (!runtime && frame->library)
        runtime = runtime_of_binary(runtimes, frame->library);
    *ret = frame->is_function_name ? stated_function(namer, frame)
                                   : (struct code_details){.raw_name = frame->symbol};
    ret->tier = frame->tier;
    ret->tier_word = frame->tier_word;
    runtime = !is_jit ? NULL : runtime ? runtime : namer->only_runtime;
    runtime_interpret(runtimes, runtime, ret, &namer->arena);
    if (!is_jit && ret->tier == TIER_JIT && text_equal(ret->function.name, frame->symbol))
        return false;
    runtime_normalize(runtimes, runtime, ret, &namer->arena);
    return true;
}

// The outermost frame comes last, and so decides the location's tier.
static struct frame name_frame(struct text_namer *namer, struct location *location,
                               const struct named_frame *frame)
{
    const char *library = library_of(frame, location);
    struct native_role role = {frame->kind == FRAME_KERNEL ? TIER_KERNEL : TIER_NATIVE};
    struct code_details details;
    struct code_position position = {.line = frame->line, .file = frame->file};
    uint32_t function;
    arena_reset(&namer->arena);
    if (!frame->symbol) {
        function =
            function_of_placeholder(namer->functions, UNKNOWN_NAME, library, location->module);
    } else if (interpret(namer, location, frame, &details)) {
        location->kind = LOCATION_MEMORY;
        role = (struct native_role){details.tier, details.tier_word};
        function = function_of_code(namer->functions, &details.function, false);
        position = details.position_count ? *details.positions : position;
    } else {
        if (frame->kind != FRAME_KERNEL)
            role = runtime_native_role(frame->symbol);
        // Folded text has neither addresses nor libraries, and its names are not taken apart.
        function =
            frame->address || frame->library
                ? function_of_text(namer->functions, frame->symbol, library, location->module)
                : function_of_placeholder(
                      namer->functions,
                      without_run_numbers(runtimes, frame->symbol, false, &namer->arena), library,
                      NULL);
    }
    location->tier = role.tier;
    location->tier_word = pool_text(&namer->profile->strings, role.tier_word);
    location->is_bytecode_handler = role.is_bytecode_handler;
    return (struct frame){function, position.line,
                          pool_text(&namer->profile->strings, position.file)};
}

static void name_location(struct text_namer *namer, struct location *location)
{
    struct profile *profile = namer->profile;
    const struct named_frame *frame = frame_of(namer, location);
    if (!frame->symbol && location->kind != LOCATION_NAMED)
        return;
    location->naming = frame->symbol ? NAMING_SURE : NAMING_NO_SYMBOL;
    location->first_frame = (uint32_t)profile->frames.count;
    for (; frame; frame = frame->outer == NO_ID ? NULL : &namer->frames[frame->outer]) {
        if (frame->outer != NO_ID && !namer->with_inlines)
            continue;
        vec_push(&profile->frames, name_frame(namer, location, frame));
        location->frame_count++;
    }
}

void symbolize_text(struct function_table *functions, const bool *is_used, bool with_inlines)
{
    struct profile *profile = functions->profile;
    if (!profile->log->named_frames.count)
        return;
    struct text_namer namer = {.profile = profile,
                               .functions = functions,
                               .frames = profile->log->named_frames.items,
                               .with_inlines = with_inlines,
                               .only_runtime = find_only_runtime(profile->log)};
    // All are compared, so that a filter cannot change the verdict.
    vec_each (location, &profile->tables.locations)
        if (location->named_frame && location->module)
            compare_with_file(&namer, location);
    for (size_t id = 0; id < profile->tables.locations.count; id++) {
        struct location *location = &profile->tables.locations.items[id];
        if (!location->named_frame || (is_used && !is_used[id]))
            continue;
        if (location->module)
            drop_doubtful_file(&namer, location);
        name_location(&namer, location);
    }
    vec_free(&namer.agreements);
    arena_free(&namer.arena);
}
