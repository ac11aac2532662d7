#include "profile/symbolize.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "profile/functions.h"
#include "profile/symbolize_text.h"
#include "runtime/runtimes.h"

#include <stdatomic.h>

typedef VEC(struct sort_entry) entry_vec; // of locations

struct resolved {
    struct native_place place;
    const struct native_names *names; // of its symbol, unless it is in a gap
};

// Binaries are read side by side, while one thread names the JIT code and fills the profile.
struct symbolizer {
    struct profile *profile;
    struct function_table functions;
    bool with_inlines, with_source;
    const char *shown_library; // or NULL

    entry_vec in_binaries;     // by module, then by offset so that searches stay in the cache
    struct resolved *resolved; // parallel to `in_binaries`
    u32_vec module_starts;
    atomic_size_t next_module;
    entry_vec in_code; // by code, which is the order of the dump
};

struct job {
    struct symbolizer *symbolizer;
    bool names_code;
    struct arena arena;
};

static void prefetch_later(const struct symbolizer *symbolizer, size_t current)
{
    enum { AHEAD = 8 };
    const struct location *locations = symbolizer->profile->tables.locations.items;
    if (current + AHEAD < symbolizer->in_binaries.count)
        prefetch_location(&locations[symbolizer->in_binaries.items[current + AHEAD].id]);
}

static void add_frame(struct symbolizer *symbolizer, struct location *location, uint32_t function,
                      const char *file, uint32_t line)
{
    struct profile *profile = symbolizer->profile;
    if (!location->frame_count++)
        location->first_frame = (uint32_t)profile->frames.count;
    vec_push(&profile->frames,
             (struct frame){function, line, line ? pool_text(&profile->strings, file) : NULL});
}

static void leave_unnamed(struct symbolizer *symbolizer, struct location *location,
                          enum naming naming, const char *name, const char *library)
{
    location->naming = naming;
    uint32_t function =
        function_of_placeholder(&symbolizer->functions, name, library, location->module);
    add_frame(symbolizer, location, function, NULL, 0);
}

static void name_from_code(struct symbolizer *symbolizer, struct location *location,
                           const struct code_details *details, uint32_t function, uint64_t start)
{
    location->naming = location->is_ambiguous ? NAMING_AMBIGUOUS : NAMING_SURE;
    location->is_in_code = true;
    location->tier = details->tier;
    location->tier_word = pool_text(&symbolizer->profile->strings, details->tier_word);

    const struct code_position *found = code_position_at(details, location->address - start);
    struct code_position at = found ? *found : (struct code_position){.inlined = NO_ID};
    for (unsigned depth = 0; at.inlined < details->inline_count && depth < MAX_INLINE_DEPTH;
         depth++) {
        struct code_position inner = at;
        const struct inlined_call *call = code_leave_inlined(details, &at);
        if (symbolizer->with_inlines)
            add_frame(
                symbolizer, location,
                function_of_code(&symbolizer->functions, &call->function, location->is_ambiguous),
                inner.file, inner.line);
    }
    if (at.inlined < details->inline_count) // so the line is still that of an inlined function
        at.line = 0;
    add_frame(symbolizer, location, function, at.file ? at.file : details->function.file, at.line);
}

// All the locations are in one piece of code. False if that can no longer be read.
static bool name_code(struct symbolizer *symbolizer, const struct sort_entry *entries, size_t count,
                      struct arena *arena)
{
    struct space *space = symbolizer->profile->replay.space;
    struct location *locations = symbolizer->profile->tables.locations.items;
    uint32_t code = locations[entries[0].id].code;
    struct code_details details;
    arena_reset(arena);
    if (!space_describe(space, code, symbolizer->with_source ? CODE_POSITIONS : CODE_NAME, arena,
                        &details))
        return false;
    uint64_t start = space_code(space, code).address;
    uint32_t functions[2] = {NO_ID, NO_ID}; // sure and ambiguous
    for (size_t i = 0; i < count; i++) {
        struct location *location = &locations[entries[i].id];
        uint32_t *function = &functions[location->is_ambiguous];
        if (*function == NO_ID)
            *function =
                function_of_code(&symbolizer->functions, &details.function, location->is_ambiguous);
        name_from_code(symbolizer, location, &details, *function, start);
    }
    return true;
}

static void name_all_code(struct symbolizer *symbolizer)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct sort_entry *entries = symbolizer->in_code.items;
    for (size_t first = 0, end = 0; first < symbolizer->in_code.count; first = end) {
        while (end < symbolizer->in_code.count && entries[end].key == entries[first].key)
            end++;
        if (name_code(symbolizer, entries + first, end - first, &arena))
            continue;
        for (size_t i = first; i < end; i++)
            leave_unnamed(symbolizer, &symbolizer->profile->tables.locations.items[entries[i].id],
                          NAMING_NO_CODE, UNKNOWN_NAME, JIT_LIBRARY);
    }
}

static bool is_of_kernel(const struct module *module)
{
    enum module_kind kind = module_identity(module)->kind;
    return kind == MODULE_KERNEL || kind == MODULE_KERNEL_EXTENSION;
}

static void resolve(const struct symbolizer *symbolizer, const struct location *location,
                    struct arena *arena, struct native_place *ret)
{
    if (symbolizer->shown_library && is_of_kernel(location->module) &&
        !strstr(module_identity(location->module)->path, symbolizer->shown_library))
        *ret = (struct native_place){.gap = GAP_KERNEL_HIDDEN, .svma = location->offset};
    else
        module_resolve(location->module, location->offset, symbolizer->with_source, arena, ret);
}

static const struct source_frame *outermost_frame(const struct native_place *place)
{
    return place->frame_count ? &place->frames[place->frame_count - 1] : NULL;
}

static void resolve_module(const struct symbolizer *symbolizer, uint32_t first, uint32_t end,
                           struct arena *arena)
{
    const struct location *locations = symbolizer->profile->tables.locations.items;
    const struct native_names *names = NULL;
    uint64_t named_svma = 0;
    for (uint32_t i = first; i < end; i++) {
        prefetch_later(symbolizer, i);
        struct native_place *place = &symbolizer->resolved[i].place;
        resolve(symbolizer, &locations[symbolizer->in_binaries.items[i].id], arena, place);
        if (!place->gap && (!names || place->symbol.svma != named_svma)) {
            struct native_names found =
                native_names_of(place->symbol.name, outermost_frame(place), arena);
            names = arena_copy(arena, &found, sizeof found);
            named_svma = place->symbol.svma;
        }
        symbolizer->resolved[i].names = names;
    }
}

static void run_job(void *argument)
{
    struct job *job = argument;
    struct symbolizer *symbolizer = job->symbolizer;
    if (job->names_code)
        name_all_code(symbolizer);
    const uint32_t *starts = symbolizer->module_starts.items;
    for (size_t module; (module = symbolizer->next_module++) + 1 < symbolizer->module_starts.count;)
        resolve_module(symbolizer, starts[module], starts[module + 1], &job->arena);
}

// A symbol beats a JIT record for the same ahead-of-time code, and only gains its tier from it.
static void take_role(struct symbolizer *symbolizer, struct location *location, const char *symbol,
                      struct arena *arena)
{
    struct native_role role = runtime_native_role(symbol);
    struct code_details details;
    arena_reset(arena);
    if (role.tier == TIER_NATIVE && location->code != NO_ID && !location->is_ambiguous &&
        space_describe(symbolizer->profile->replay.space, location->code, CODE_NAME, arena,
                       &details) &&
        details.tier != TIER_JIT) {
        role.tier = details.tier;
        role.tier_word = details.tier_word;
    }
    location->tier = role.tier;
    location->tier_word = pool_text(&symbolizer->profile->strings, role.tier_word);
    location->is_bytecode_handler = role.is_bytecode_handler;
}

static void name_native(struct symbolizer *symbolizer, const struct sort_entry *entry,
                        const struct resolved *resolved, struct arena *arena)
{
    const struct native_place *place = &resolved->place;
    static const enum naming namings[] = {[GAP_NO_FILE] = NAMING_NO_FILE,
                                          [GAP_WRONG_FILE] = NAMING_WRONG_FILE,
                                          [GAP_NO_SYMBOL] = NAMING_NO_SYMBOL,
                                          [GAP_KERNEL_HIDDEN] = NAMING_KERNEL_HIDDEN};
    struct location *location = &symbolizer->profile->tables.locations.items[entry->id];
    const struct module_identity *identity = module_identity(location->module);
    bool is_kernel = is_of_kernel(location->module);
    location->svma = place->svma;
    location->tier = is_kernel ? TIER_KERNEL : TIER_NATIVE;
    if (place->gap) {
        if (location->code != NO_ID && name_code(symbolizer, entry, 1, arena))
            return;
        const char *name =
            module_gap_name(location->module, location->offset + location->is_return, arena);
        leave_unnamed(symbolizer, location, namings[place->gap], name ? name : UNKNOWN_NAME,
                      identity->path);
        return;
    }
    if (!is_kernel)
        take_role(symbolizer, location, place->symbol.name, arena);
    for (uint32_t i = 0; symbolizer->with_inlines && i + 1 < place->frame_count; i++) {
        const struct source_frame *frame = &place->frames[i];
        add_frame(symbolizer, location,
                  function_of_inline(&symbolizer->functions, location->module, frame), frame->file,
                  frame->line);
    }
    const struct source_frame *outer = outermost_frame(place);
    add_frame(symbolizer, location,
              function_of_symbol(&symbolizer->functions, location->module, place->symbol.svma,
                                 resolved->names, outer),
              outer ? outer->file : NULL, outer ? outer->line : 0);
}

// NULL if all are.
static bool *find_used_locations(const struct profile *profile)
{
    const struct sample_tables *tables = &profile->tables;
    if (!profile->is_filtered && profile->log->types.count == 1)
        return NULL;
    bool *is_used = xcalloc(tables->locations.count, sizeof *is_used);
    AUTO_FREE bool *is_seen = xcalloc(tables->stacks.count, sizeof *is_seen);
    vec_each (sample, &tables->samples) {
        const struct stack *stack = &tables->stacks.items[sample->stack];
        for (uint32_t i = 0; !is_seen[sample->stack] && i < stack->count; i++)
            is_used[stack_location_id(profile, stack, i)] = true;
        for (uint32_t i = 0; !is_seen[sample->stack] && i < stack->branch_count; i++) {
            struct taken_branch branch = stack_branch(profile, stack, i);
            is_used[branch.from] = is_used[branch.to] = true;
        }
        is_seen[sample->stack] = true;
    }
    return is_used;
}

static void sort_out_locations(struct symbolizer *symbolizer)
{
    struct profile *profile = symbolizer->profile;
    AUTO_FREE bool *is_used = find_used_locations(profile);
    symbolize_text(&symbolizer->functions, is_used, symbolizer->with_inlines);
    for (uint32_t id = 0; id < profile->tables.locations.count; id++) {
        struct location *location = &profile->tables.locations.items[id];
        if ((is_used && !is_used[id]) || location->frame_count)
            continue;
        location->tier = location->kind == LOCATION_MEMORY ? TIER_JIT : TIER_NATIVE;
        if (placeholder_name(location->address))
            leave_unnamed(symbolizer, location, NAMING_SURE, placeholder_name(location->address),
                          UNKNOWN_NAME);
        else if (location->module)
            vec_push(
                &symbolizer->in_binaries,
                (struct sort_entry){
                    key_of_pair(module_number(location->module), (uint32_t)location->offset), id});
        else if (location->code != NO_ID)
            vec_push(&symbolizer->in_code, (struct sort_entry){location->code, id});
        else if (location->kind == LOCATION_MEMORY)
            leave_unnamed(symbolizer, location, NAMING_NO_CODE, UNKNOWN_NAME, JIT_LIBRARY);
        else
            leave_unnamed(symbolizer, location, NAMING_NO_MAPPING,
                          location->kind == LOCATION_TRUNCATED ? TRUNCATED_NAME : UNKNOWN_NAME,
                          UNKNOWN_NAME);
    }
    sort_by_key(symbolizer->in_code.items, symbolizer->in_code.count);
    sort_by_key(symbolizer->in_binaries.items, symbolizer->in_binaries.count);
    const struct sort_entry *entries = symbolizer->in_binaries.items;
    for (uint32_t i = 0; i < symbolizer->in_binaries.count; i++)
        if (!i || entries[i].key >> 32 != entries[i - 1].key >> 32)
            vec_push(&symbolizer->module_starts, i);
    vec_push(&symbolizer->module_starts, (uint32_t)symbolizer->in_binaries.count);
}

void symbolize(struct profile *profile, const struct profile_options *options)
{
    struct symbolizer symbolizer = {.profile = profile,
                                    .functions = {.profile = profile},
                                    .with_inlines = !options->hides_inlines,
                                    .shown_library =
                                        options->filter.focus ? NULL : options->shown_library,
                                    .with_source = !options->hides_inlines || options->needs_lines};
    sort_out_locations(&symbolizer);
    symbolizer.resolved = xcalloc(symbolizer.in_binaries.count, sizeof *symbolizer.resolved);
    size_t job_count = MIN(parallel_width(), symbolizer.module_starts.count);
    AUTO_FREE struct job *jobs = xcalloc(job_count, sizeof *jobs);
    for (size_t i = 0; i < job_count; i++)
        jobs[i] = (struct job){.symbolizer = &symbolizer, .names_code = i == 0};
    parallel_run(jobs, job_count, sizeof *jobs, run_job);

    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < symbolizer.in_binaries.count; i++) {
        prefetch_later(&symbolizer, i);
        name_native(&symbolizer, &symbolizer.in_binaries.items[i], &symbolizer.resolved[i], &arena);
    }

    for (size_t i = 0; i < job_count; i++)
        arena_free(&jobs[i].arena);
    free(symbolizer.resolved);
    vec_free(&symbolizer.in_binaries);
    vec_free(&symbolizer.in_code);
    vec_free(&symbolizer.module_starts);
    function_table_free(&symbolizer.functions);
}
