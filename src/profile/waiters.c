#include "profile/waiters.h"

#include "base/text.h"
#include "event/hooked.h"
#include "runtime/runtimes.h"

static bool is_part_of_lock(const struct function *function)
{
    for (runtime_list runtime = runtimes; function->signature && *runtime; runtime++)
        if (matches_any((*runtime)->lock_functions, function->signature))
            return true;
    return false;
}

// For where the lock's code was inlined. Other events' stacks may need the location as it is, and a
// frame belongs to one location alone.
static uint32_t add_location_from(struct profile *profile, struct location location, uint32_t frame)
{
    uint32_t end = location.first_frame + location.frame_count;
    location.first_frame = (uint32_t)profile->frames.count;
    location.frame_count = end - frame;
    for (; frame < end; frame++) {
        struct frame copy = profile->frames.items[frame];
        vec_push(&profile->frames, copy);
    }
    vec_push(&profile->tables.locations, location);
    return (uint32_t)profile->tables.locations.count - 1;
}

// `leaves` has the locations that were added, by their first frame's original.
static uint32_t add_stack_from(struct profile *profile, uint32_t stack_id,
                               const struct frame_walk *walk, struct id_map *leaves)
{
    struct stack stack = profile->tables.stacks.items[stack_id];
    uint32_t depth = walk->from_leaf - 1;
    stack.leaf = stack_location_id(profile, &stack, depth);
    stack.first += depth;
    stack.count -= depth;
    if (walk->frame != walk->location->first_frame) {
        uint32_t *leaf = id_map_slot(leaves, walk->frame);
        if (*leaf == NO_ID)
            *leaf = add_location_from(profile, *walk->location, walk->frame);
        stack.leaf = *leaf;
    }
    vec_push(&profile->tables.stacks, stack);
    return (uint32_t)profile->tables.stacks.count - 1;
}

static uint32_t stack_of_waiter(struct profile *profile, uint32_t stack_id, struct id_map *leaves)
{
    bool is_in_lock = false;
    for (struct frame_walk walk = frames_from_leaf(profile, stack_id); next_frame(profile, &walk);)
        if (is_part_of_lock(frame_function(profile, walk.frame)))
            is_in_lock = true;
        else if (is_program_code(profile, walk.location))
            return is_in_lock ? add_stack_from(profile, stack_id, &walk, leaves) : stack_id;
    return stack_id;
}

void end_stacks_at_waiters(struct profile *profile)
{
    const struct event_log *log = profile->log;
    if (!vec_find(type, &log->types, text_equal(type->name, LOCK_EVENT)))
        return;
    CLEANUP(id_map_free) struct id_map ended = {0};
    CLEANUP(id_map_free) struct id_map leaves = {0};
    vec_each (sample, &profile->tables.samples) {
        if (!text_equal(log->types.items[sample->type].name, LOCK_EVENT))
            continue;
        uint32_t *stack = id_map_slot(&ended, sample->stack);
        if (*stack == NO_ID)
            *stack = stack_of_waiter(profile, sample->stack, &leaves);
        sample->stack = *stack;
    }
}
