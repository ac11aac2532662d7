#include "profile/filter/program_frames.h"

// The native functions of a process without a runtime are its program, and yet go where it has a
// JIT of its own.
static bool stays(const struct profile *profile, const struct location *location)
{
    return location->is_program &&
           (location->tier != TIER_NATIVE || is_program_code(profile, location));
}

struct kept_callers {
    uint32_t first, count; // in `stack_locations`, where the branches follow
    bool has_function;
};

static struct kept_callers keep_callers(struct profile *profile, const struct stack *stack)
{
    struct sample_tables *tables = &profile->tables;
    u32_vec *ids = &tables->stack_locations;
    size_t end = stack->first + stack->count - 1, branch_ids = stack->branch_count * BRANCH_IDS;
    if (ids->count > UINT32_MAX - stack->count - branch_ids)
        out_of_memory();
    struct kept_callers kept = {.first = (uint32_t)ids->count};
    for (size_t i = stack->first; i < end + branch_ids; i++) {
        uint32_t id = ids->items[i];
        const struct location *caller = i < end ? &tables->locations.items[id] : NULL;
        if (caller && !stays(profile, caller) && caller->kind != LOCATION_TRUNCATED)
            continue;
        vec_push(ids, id);
        kept.count += caller != NULL;
        kept.has_function |= caller && stays(profile, caller);
    }
    return kept;
}

// False, and changes nothing, if no frame would stay.
static bool thin_stack(const struct profile *profile, struct stack *stack, struct kept_callers kept)
{
    const struct sample_tables *tables = &profile->tables;
    bool keeps_leaf = stays(profile, &tables->locations.items[stack->leaf]);
    if (!keeps_leaf && !kept.has_function)
        return false;
    if (!keeps_leaf)
        stack->leaf = tables->stack_locations.items[kept.first];
    stack->first = kept.first + !keeps_leaf;
    stack->count = kept.count + keeps_leaf;
    return true;
}

static uint32_t add_stack_of_activity(struct profile *profile, enum activity activity,
                                      const struct process *process)
{
    struct sample_tables *tables = &profile->tables;
    const char *name = pool_format(&profile->strings, "[%s]", activity_name(activity));
    vec_push(&profile->functions, (struct function){.name = name, .library = name});
    vec_push(&profile->frames, (struct frame){.function = (uint32_t)profile->functions.count - 1});
    vec_push(&tables->locations,
             (struct location){.process = process,
                               .code = NO_ID,
                               .kind = LOCATION_NAMED,
                               .tier = TIER_NATIVE,
                               .activity = activity,
                               .first_frame = (uint32_t)profile->frames.count - 1,
                               .frame_count = 1});
    vec_push(&tables->stacks, (struct stack){.leaf = (uint32_t)tables->locations.count - 1,
                                             .count = 1,
                                             .end = WALK_COMPLETE});
    return (uint32_t)tables->stacks.count - 1;
}

// For each stack, whether it is now in the program's terms.
static bool *thin_stacks(struct profile *profile)
{
    struct sample_tables *tables = &profile->tables;
    bool *is_thinned = xcalloc(tables->stacks.count, sizeof *is_thinned);
    struct stack last = {0};
    struct kept_callers kept = {0};
    for (size_t id = 0; id < tables->stacks.count; id++) {
        struct stack *stack = &tables->stacks.items[id];
        if (!have_same_callers(stack, &last) || stack->branch_count != last.branch_count)
            kept = keep_callers(profile, stack);
        last = *stack;
        is_thinned[id] = thin_stack(profile, stack, kept);
    }
    return is_thinned;
}

void keep_program_frames(struct profile *profile)
{
    struct sample_tables *tables = &profile->tables, before = {0};
    vec_append(&before.samples, tables->samples.items, tables->samples.count);
    vec_append(&before.stacks, tables->stacks.items, tables->stacks.count);
    AUTO_FREE bool *is_thinned = thin_stacks(profile);
    uint32_t stack_of[ACTIVITY_COUNT] = {0}; // the first stack is none of these
    vec_each (sample, &tables->samples) {
        const struct thread *thread = &tables->threads.items[sample->thread];
        if (is_thinned[sample->stack] || !activity_covers_callees(sample->activity))
            continue;
        if (!stack_of[sample->activity])
            stack_of[sample->activity] =
                add_stack_of_activity(profile, sample->activity, thread->process);
        sample->stack = stack_of[sample->activity];
    }
    struct profile *whole = xmalloc(sizeof *whole);
    *whole = *profile;
    whole->tables.samples = before.samples;
    whole->tables.stacks = before.stacks;
    profile->with_native = whole;
}
