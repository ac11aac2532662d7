// Rules are matched once for each function. Stacks that share their callers are neighbours, and a
// walk up those ends at the first function of the program, so few frames are looked at.
#include "profile/activities.h"

#include "base/map.h"
#include "base/text.h"
#include "runtime/activities.h"
#include "runtime/runtimes.h"

// One byte for each location, so that walks stay in the cache. The low bits are its activity.
enum { ACTIVITY_BITS = 7, ENDS_WALK = 8, SHOWS_RUNTIME = 16, IS_USED_BY_RUNTIME = 32 };
_Static_assert(ACTIVITY_COUNT == ACTIVITY_BITS + 1, "an activity fits");

struct library {
    struct native_library native;
    bool is_used_by_runtime;
};

struct decider {
    struct profile *profile;
    uint8_t *marks;
    struct id_map library_numbers;
    VEC(struct library) libraries;
    const char *last_library;
    uint32_t last_number;
    uint8_t *of_function; // its activity plus 1, once that is known
};

static struct library *library_of(struct decider *decider, const struct function *function)
{
    if (function->library != decider->last_library) {
        decider->last_library = function->library;
        decider->last_number =
            id_map_number(&decider->library_numbers, (uintptr_t)function->library);
        if (decider->last_number == decider->libraries.count)
            vec_push(&decider->libraries, (struct library){native_library_of(function->library)});
    }
    return &decider->libraries.items[decider->last_number];
}

static const struct function *function_at(const struct profile *profile,
                                          const struct location *location)
{
    return &profile->functions.items[outermost_function(profile, location)];
}

// NULL unless the location's format has stated what it is.
static const struct named_frame *stated_frame(const struct profile *profile,
                                              const struct location *location)
{
    const struct named_frame *frame =
        location->named_frame ? &profile->log->named_frames.items[location->named_frame - 1] : NULL;
    return frame && frame->states_activity ? frame : NULL;
}

// Only a runtime's grammar or reader gives generated code a tier.
static bool shows_runtime(struct decider *decider, const struct location *location)
{
    const struct named_frame *frames = decider->profile->log->named_frames.items;
    if (stated_frame(decider->profile, location) ||
        (location->named_frame && frames[location->named_frame - 1].is_function_name))
        return true;
    if (location->kind != LOCATION_MEMORY && !location->is_in_code)
        return library_of(decider, function_at(decider->profile, location))->native.runtime;
    return location->tier != TIER_JIT || location->tier_word ||
           (location->process && process_runtime(location->process, NULL).runtime);
}

static bool stack_shows_runtime(const struct decider *decider, const struct stack *stack,
                                const struct stack *without)
{
    uint32_t count = without && have_same_callers(stack, without) ? 1 : stack->count;
    for (uint32_t i = 0; i < count; i++)
        if (decider->marks[stack_location_id(decider->profile, stack, i)] & SHOWS_RUNTIME)
            return true;
    return false;
}

// A process has a runtime if one was sampled in it: to map one is not enough. Returns whether some
// sampled process has none.
static bool find_runtimes(struct decider *decider)
{
    struct sample_tables *tables = &decider->profile->tables;
    size_t process_count = 0;
    vec_each (thread, &tables->threads)
        process_count = MAX(process_count, process_number(thread->process) + (size_t)1);
    AUTO_FREE bool *has_runtime = xcalloc(process_count, sizeof *has_runtime);
    AUTO_FREE bool *is_sampled = xcalloc(tables->threads.count, sizeof *is_sampled);
    const struct stack *without = NULL;
    vec_each (sample, &tables->samples) {
        struct thread *thread = &tables->threads.items[sample->thread];
        is_sampled[sample->thread] = true;
        if (thread->has_runtime)
            continue;
        const struct stack *stack = &tables->stacks.items[sample->stack];
        bool *is_known = &has_runtime[process_number(thread->process)];
        thread->has_runtime = *is_known = *is_known || stack_shows_runtime(decider, stack, without);
        without = *is_known ? without : stack;
    }
    bool has_other = false;
    for (size_t i = 0; i < tables->threads.count; i++) {
        struct thread *thread = &tables->threads.items[i];
        thread->has_runtime = has_runtime[process_number(thread->process)];
        decider->profile->has_runtime |= thread->has_runtime;
        has_other |= is_sampled[i] && !thread->has_runtime;
    }
    return has_other;
}

// A library's locations are shared by all processes. So libc is nobody's program once a runtime has
// used it, while a binary that only other processes run is theirs.
static void find_libraries_of_runtimes(struct decider *decider)
{
    const struct profile *profile = decider->profile;
    const struct sample_tables *tables = &profile->tables;
    const struct stack *last = NULL;
    vec_each (sample, &tables->samples) {
        if (!tables->threads.items[sample->thread].has_runtime)
            continue;
        const struct stack *stack = &tables->stacks.items[sample->stack];
        uint32_t count = last && have_same_callers(stack, last) ? 1 : stack->count;
        for (uint32_t i = 0; i < count; i++)
            decider->marks[stack_location_id(profile, stack, i)] |= IS_USED_BY_RUNTIME;
        last = stack;
    }
    for (size_t id = 0; id < tables->locations.count; id++)
        if (decider->marks[id] & IS_USED_BY_RUNTIME)
            library_of(decider, function_at(profile, &tables->locations.items[id]))
                ->is_used_by_runtime = true;
}

bool is_program_code(const struct profile *profile, const struct location *location)
{
    const struct named_frame *stated = stated_frame(profile, location);
    if (stated)
        return stated->is_program;
    if (!location_is_generated(location) || location->tier == TIER_STUB ||
        location->tier == TIER_NATIVE)
        return false;
    // Where the runtime's binary is stripped, its handlers too are named by code records.
    return location->tier != TIER_INTERPRETER ||
           runtime_native_role(function_at(profile, location)->name).tier == TIER_NATIVE;
}

static enum activity by_rules(struct decider *decider, const struct location *location)
{
    uint32_t id = outermost_function(decider->profile, location);
    const struct function *function = &decider->profile->functions.items[id];
    if (!decider->of_function[id])
        decider->of_function[id] =
            1 + (location->is_program
                     ? activity_of_function(function->file, function->signature)
                     : activity_of_native(library_of(decider, function)->native, function->name));
    return decider->of_function[id] - 1;
}

static enum activity decide_location(struct decider *decider, struct location *location,
                                     bool has_other_processes)
{
    const struct profile *profile = decider->profile;
    const struct named_frame *stated = stated_frame(profile, location);
    if (stated) {
        location->is_program = stated->is_program;
        return stated->activity;
    }
    if (location->tier == TIER_KERNEL)
        return ACTIVITY_KERNEL;
    if (location->address == BLOCKED_ADDRESS)
        return ACTIVITY_BLOCKED;
    if (location->address == UNSAMPLED_ADDRESS)
        return ACTIVITY_PROGRAM;
    if (location->kind == LOCATION_TRUNCATED)
        return ACTIVITY_NATIVE;
    // Code without a name stands for a function too, whose time is not its caller's.
    if (is_program_code(profile, location) || location->naming == NAMING_NO_CODE) {
        location->is_program = true;
        return profile->has_runtime ? by_rules(decider, location) : ACTIVITY_PROGRAM;
    }
    if (location->tier == TIER_INTERPRETER) // a bytecode handler
        return ACTIVITY_PROGRAM;
    if (location->tier == TIER_STUB || location_is_generated(location))
        return text_equal(function_at(profile, location)->name, COLLECTOR_CODE_NAME)
                   ? ACTIVITY_GC
                   : ACTIVITY_RUNTIME;
    location->is_program =
        !profile->has_runtime ||
        (has_other_processes &&
         !library_of(decider, function_at(profile, location))->is_used_by_runtime);
    return location->is_program ? ACTIVITY_PROGRAM : by_rules(decider, location);
}

static void decide_locations(struct decider *decider, bool has_other_processes)
{
    struct profile *profile = decider->profile;
    for (size_t id = 0; id < profile->tables.locations.count; id++) {
        struct location *location = &profile->tables.locations.items[id];
        if (!location->frame_count)
            continue;
        location->activity = decide_location(decider, location, has_other_processes);
        bool ends_walk = location->is_program || location->activity == ACTIVITY_PROGRAM ||
                         activity_covers_callees(location->activity);
        decider->marks[id] = location->activity | (ends_walk ? ENDS_WALK : 0);
        for (uint32_t i = 0; location->is_program && i < location->frame_count; i++)
            profile->functions.items[profile->frames.items[location->first_frame + i].function]
                .is_program = true;
    }
}

// The mark of the first caller that ends a walk, or 0.
static uint8_t mark_of_callers(const struct decider *decider, const struct stack *stack)
{
    const uint32_t *ids = decider->profile->tables.stack_locations.items + stack->first;
    for (uint32_t i = 0; i + 1 < stack->count; i++)
        if (decider->marks[ids[i]] & ENDS_WALK)
            return decider->marks[ids[i]];
    return 0;
}

// For each stack its activity, with ENDS_WALK unless its thread may know better.
static uint8_t *decide_stacks(const struct decider *decider)
{
    const struct sample_tables *tables = &decider->profile->tables;
    uint8_t *decided = xcalloc(tables->stacks.count, 1), callers = 0;
    for (size_t id = 0; id < tables->stacks.count; id++) {
        const struct stack *stack = &tables->stacks.items[id];
        if (decider->profile->has_runtime && (!id || !have_same_callers(stack, stack - 1)))
            callers = mark_of_callers(decider, stack);
        uint8_t leaf = decider->marks[stack->leaf], end = leaf & ENDS_WALK ? leaf : callers;
        if (stack->is_blocked || leaf == ACTIVITY_BLOCKED)
            decided[id] = ACTIVITY_BLOCKED | ENDS_WALK;
        else if (activity_covers_callees(end & ACTIVITY_BITS))
            decided[id] = end & ACTIVITY_BITS;
        else
            decided[id] = (leaf & ACTIVITY_BITS) | (end & ENDS_WALK);
    }
    return decided;
}

// What the samples of some events are, whatever their stacks. ACTIVITY_COUNT if nothing special.
static enum activity by_event(const struct profile *profile, const struct sample *sample,
                              const struct event_type *type)
{
    if (!starts_with(type->name, WALL_CLOCK_EVENT))
        return ACTIVITY_BLOCKED;
    const struct location *leaf = sample_leaf(profile, sample);
    if (leaf->address == UNSAMPLED_ADDRESS && type->excludes_kernel)
        return ACTIVITY_KERNEL;
    // Without a chain, nothing marks the sample of a switch.
    return leaf->tier == TIER_KERNEL && text_equal(function_at(profile, leaf)->name, "__schedule")
               ? ACTIVITY_BLOCKED
               : ACTIVITY_COUNT;
}

static void decide_samples(const struct decider *decider)
{
    struct profile *profile = decider->profile;
    AUTO_FREE uint8_t *of_stack = decide_stacks(decider);
    AUTO_FREE uint8_t *of_thread = xcalloc(profile->tables.threads.count, 1);
    for (size_t i = 0; i < profile->tables.threads.count; i++)
        if (profile->tables.threads.items[i].has_runtime)
            of_thread[i] = activity_of_thread(profile->tables.threads.items[i].name);
    const struct event_type *types = profile->log->types.items;
    AUTO_FREE bool *has_waits = xcalloc(profile->log->types.count, sizeof *has_waits);
    for (size_t i = 0; i < profile->log->types.count; i++)
        has_waits[i] = event_has_blocked_time(&types[i]) || text_equal(types[i].name, LOCK_EVENT);

    vec_each (sample, &profile->tables.samples) {
        uint8_t decided = of_stack[sample->stack];
        enum activity activity = decided & ACTIVITY_BITS;
        enum activity special = has_waits[sample->type]
                                    ? by_event(profile, sample, &types[sample->type])
                                    : ACTIVITY_COUNT;
        if (special != ACTIVITY_COUNT)
            activity = special;
        else if (!profile->tables.threads.items[sample->thread].has_runtime)
            activity = activity < ACTIVITY_KERNEL ? ACTIVITY_PROGRAM : activity;
        else if (of_thread[sample->thread] && !(decided & ENDS_WALK))
            activity = of_thread[sample->thread];
        sample->activity = activity;
    }
}

void decide_activities(struct profile *profile)
{
    const struct sample_tables *tables = &profile->tables;
    struct decider decider = {.profile = profile,
                              .marks = xcalloc(tables->locations.count, 1),
                              .of_function = xcalloc(profile->functions.count, 1)};
    bool may_have_runtime = false;
    for (size_t id = 0; id < tables->locations.count; id++) {
        const struct location *location = &tables->locations.items[id];
        if (location->frame_count && shows_runtime(&decider, location)) {
            decider.marks[id] = SHOWS_RUNTIME;
            may_have_runtime = true;
        }
    }
    bool has_other_processes = may_have_runtime && find_runtimes(&decider);
    if (has_other_processes)
        find_libraries_of_runtimes(&decider);
    decide_locations(&decider, has_other_processes);
    decide_samples(&decider);
    free(decider.marks);
    free(decider.of_function);
    id_map_free(&decider.library_numbers);
    vec_free(&decider.libraries);
}
