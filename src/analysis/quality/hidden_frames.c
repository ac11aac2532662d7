#include "analysis/quality/hidden_frames.h"

#include "analysis/stack_amounts.h"
#include "base/text.h"
#include "runtime/runtimes.h"
#include "space/reader.h"
#include "unwind/interleave.h"

enum { NO_CAUSE = NO_ID - 1 };

static const char *remedy_of(const struct runtime *runtime)
{
    return runtime->hidden_remedy ? runtime->hidden_remedy : runtime->naming_remedy;
}

// `names_others`: the process has named interpreted functions, so the remedy is in force already.
static struct shortcoming in_interpreter(const struct runtime *runtime, bool names_others)
{
    return (struct shortcoming){
        .code = "interpreter",
        .library = runtime->name,
        .cause = "its interpreter stands in place of the functions that it ran",
        .remedy = names_others ? "its other functions have names, and no setting adds these"
                               : remedy_of(runtime)};
}

static struct shortcoming cause_in(const struct function *function, bool is_generated,
                                   bool names_others)
{
    if (is_generated && text_equal(function->name, UNREAD_CODE_NAME))
        return (struct shortcoming){.code = "unread",
                                    .cause =
                                        "the runtime changed or ended before a frame could be read",
                                    .remedy = "root reads sooner, and so does a less busy machine"};
    if (is_generated && text_equal(function->name, UNLISTED_CODE_NAME))
        return (struct shortcoming){.code = "unlisted",
                                    .cause =
                                        "the interpreter does not list the callers of a greenlet",
                                    .remedy = "nothing mends that; the inner frames are right"};
    const struct runtime *runtime = is_generated && !function->file && !function->signature
                                        ? runtime_of_interpreter(function->name)
                                        : NULL;
    for (runtime_list row = runtimes; !is_generated && *row; row++)
        if (matches_any((*row)->interpreter_loops, function->name) &&
            matches_any((*row)->binaries, path_basename(function->library)))
            runtime = *row;
    return runtime ? in_interpreter(runtime, names_others) : (struct shortcoming){0};
}

// A runtime without a remedy generates no code, so that is another JIT's.
static struct shortcoming cause_of_unnamed(const struct location *location)
{
    const struct runtime *runtime =
        location->process ? process_runtime(location->process, NULL).runtime : NULL;
    if (!runtime || !runtime->naming_remedy || process_code_count(location->process))
        return (struct shortcoming){0};
    return (struct shortcoming){.code = "unnamed-code",
                                .library = runtime->name,
                                .cause = "the code that it generated has no names",
                                .remedy = runtime->naming_remedy};
}

static uint32_t number_cause(struct hidden_frames *hidden, struct shortcoming cause)
{
    if (!cause.code)
        return NO_CAUSE;
    vec_push(&hidden->causes, cause);
    return (uint32_t)hidden->causes.count - 1;
}

void hidden_frames_init(struct hidden_frames *hidden, const struct profile *profile)
{
    *hidden = (struct hidden_frames){.profile = profile};
    CLEANUP(id_map_free) struct id_map naming_processes = {0};
    vec_each (location, &profile->tables.locations)
        if (location->frame_count && location->tier == TIER_INTERPRETER &&
            location_is_generated(location) &&
            profile->functions.items[outermost_function(profile, location)].file)
            id_map_number(&naming_processes, (uintptr_t)location->process);
    // Two for each function: in a process that names others, and in one that does not.
    size_t slots = 2 * profile->functions.count;
    AUTO_FREE uint32_t *of_function = xcalloc(slots + 1, sizeof *of_function);
    memset(of_function, 0xff, slots * sizeof *of_function);
    vec_reserve(&hidden->of_location, profile->tables.locations.count);
    vec_each (location, &profile->tables.locations) {
        uint32_t cause = NO_CAUSE;
        if (location->frame_count && location->naming == NAMING_NO_CODE) {
            cause = number_cause(hidden, cause_of_unnamed(location));
        } else if (location->frame_count) {
            uint32_t function = outermost_function(profile, location);
            bool names_others =
                id_map_get(&naming_processes, (uintptr_t)location->process) != NO_ID;
            uint32_t *known = &of_function[2 * (size_t)function + names_others];
            if (*known == NO_ID)
                *known =
                    number_cause(hidden, cause_in(&profile->functions.items[function],
                                                  location_is_generated(location), names_others));
            cause = *known;
        }
        vec_push(&hidden->of_location, cause);
    }
}

void hidden_frames_free(struct hidden_frames *hidden)
{
    vec_free(&hidden->causes);
    vec_free(&hidden->of_location);
}

// Where the callee has a symbol, the loop itself would have one.
static bool is_only_a_caller(const struct profile *profile, const struct stack *stack,
                             uint32_t from_leaf)
{
    if (from_leaf && stack_location(profile, stack, from_leaf - 1)->naming == NAMING_NO_SYMBOL)
        return false;
    uint32_t function = outermost_function(profile, stack_location(profile, stack, from_leaf));
    for (runtime_list row = runtimes; *row; row++)
        if (compare_text((*row)->loops_caller, profile->functions.items[function].name) == 0)
            return true;
    return false;
}

static const struct shortcoming *cause_at(const struct hidden_frames *hidden,
                                          const struct stack *stack, uint32_t from_leaf,
                                          bool has_read_callee)
{
    const struct profile *profile = hidden->profile;
    uint32_t cause = hidden->of_location.items[stack_location_id(profile, stack, from_leaf)];
    if (cause == NO_CAUSE)
        return NULL;
    // A native loop hides nothing if the functions that it ran were read, or if it was entered
    // through code that has the function's name.
    const struct location *location = stack_location(profile, stack, from_leaf);
    const struct location *caller =
        stack_location(profile, stack, MIN(from_leaf + 1, stack->count - 1));
    bool has_entry = location_is_generated(caller) && caller->tier == TIER_INTERPRETER;
    return location->tier == TIER_NATIVE &&
                   (has_entry || has_read_callee || is_only_a_caller(profile, stack, from_leaf))
               ? NULL
               : &hidden->causes.items[cause];
}

static bool was_read(const struct hidden_frames *hidden, const struct stack *stack,
                     uint32_t from_leaf)
{
    return is_made_up_address(stack_location(hidden->profile, stack, from_leaf)->address);
}

// Locations are looked at only below a frame with a cause, since they are seldom in the cache.
static const struct shortcoming *cause_in_callers(const struct hidden_frames *hidden,
                                                  const struct stack *stack)
{
    bool has_read = false;
    for (uint32_t i = 1, checked = 0; i < stack->count; i++) {
        if (hidden->of_location.items[stack_location_id(hidden->profile, stack, i)] == NO_CAUSE)
            continue;
        while (checked < i)
            has_read |= was_read(hidden, stack, checked++);
        const struct shortcoming *cause = cause_at(hidden, stack, i, has_read);
        if (cause)
            return cause;
    }
    return NULL;
}

const struct shortcoming *hidden_frames_of(struct hidden_frames *hidden, const struct stack *stack)
{
    if (!hidden->causes.count)
        return NULL;
    if (!hidden->last || !have_same_callers(hidden->last, stack) ||
        was_read(hidden, stack, 0) != was_read(hidden, hidden->last, 0))
        hidden->in_callers = cause_in_callers(hidden, stack);
    hidden->last = stack;
    const struct shortcoming *in_leaf = cause_at(hidden, stack, 0, false);
    return in_leaf ? in_leaf : hidden->in_callers;
}
