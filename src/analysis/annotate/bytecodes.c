#include "analysis/annotate/bytecodes.h"

#include "analysis/stack_amounts.h"
#include "base/text.h"
#include "runtime/runtimes.h"

#include <regex.h>

static bool name_by_pattern(struct bytecodes *bytecodes, const char *pattern, struct error *err)
{
    const struct profile *profile = bytecodes->profile;
    regex_t regex;
    int code = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char cause[128];
        regerror(code, &regex, cause, sizeof cause);
        return fail(err, ERR_USAGE, "--handlers '%s' is no regular expression: %s", pattern, cause);
    }
    for (size_t i = 0; i < profile->functions.count; i++)
        if (regexec(&regex, profile->functions.items[i].name, 0, NULL, 0) == 0)
            bytecodes->name_of_function[i] =
                pool_text(&bytecodes->names, profile->functions.items[i].name);
    regfree(&regex);
    return true;
}

// What a handler has called, if this is on the way from it to the sample.
static enum handler_part part_of_callee(const struct location *location)
{
    switch (location->tier) {
    case TIER_NATIVE:
    case TIER_KERNEL:
    case TIER_STUB:
    case TIER_REGEXP:
        return PART_CALLED;
    case TIER_INTERPRETER:
        return PART_INTERPRETED;
    default:
        return PART_COMPILED;
    }
}

// Where a stack meets its innermost handler.
struct meeting {
    uint32_t frame; // or NO_ID
    enum handler_part part;
    uint32_t callee;
};

static struct meeting meet_handler(const struct bytecodes *bytecodes, uint32_t id)
{
    const struct profile *profile = bytecodes->profile;
    const struct stack *stack = &profile->tables.stacks.items[id];
    struct meeting meeting = {NO_ID, PART_OWN, NO_ID};
    for (uint32_t depth = 0; depth < stack->count; depth++) {
        const struct location *location = stack_location(profile, stack, depth);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            uint32_t frame = location->first_frame + i;
            if (bytecodes->name_of_function[profile->frames.items[frame].function]) {
                meeting.frame = frame;
                return meeting;
            }
        }
        enum handler_part part = part_of_callee(location);
        if (meeting.part < PART_COMPILED) // the innermost function of the program decides
            meeting.part = part;
        // A stub that enters native code says less than what it enters.
        if (!depth || location->tier != TIER_STUB ||
            stack_location(profile, stack, depth - 1)->tier != TIER_NATIVE)
            meeting.callee = outermost_function(profile, location);
    }
    return meeting;
}

static void add_callee(struct handler *handler, uint32_t *index, uint32_t function,
                       struct amount amount)
{
    if (*index == NO_ID) {
        *index = (uint32_t)handler->callees.count;
        vec_push(&handler->callees, (struct hot_function){function});
    }
    amount_join(&handler->callees.items[*index].self, amount);
}

static void count_stacks(struct bytecodes *bytecodes)
{
    const struct profile *profile = bytecodes->profile;
    AUTO_FREE struct amount *amounts = amounts_by_stack(profile);
    CLEANUP(id_map_free) struct id_map by_name = {0};
    CLEANUP(id_map_free) struct id_map callees = {0};
    for (uint32_t id = 0; id < profile->tables.stacks.count; id++) {
        struct meeting meeting =
            amounts[id].count ? meet_handler(bytecodes, id) : (struct meeting){NO_ID};
        bytecodes->frame_of_stack[id] = meeting.frame;
        if (meeting.frame == NO_ID)
            continue;
        uint32_t function = profile->frames.items[meeting.frame].function;
        const char *name = bytecodes->name_of_function[function];
        uint32_t number = id_map_number(&by_name, (uintptr_t)name);
        if (number == bytecodes->handlers.count)
            vec_push(&bytecodes->handlers, (struct handler){name, function});
        struct handler *handler = &bytecodes->handlers.items[number];
        amount_join(&handler->parts[meeting.part], amounts[id]);
        amount_join(&bytecodes->in_handlers, amounts[id]);
        if (meeting.part == PART_CALLED)
            add_callee(handler, id_map_slot(&callees, key_of_pair(number, meeting.callee)),
                       meeting.callee, amounts[id]);
    }
}

struct amount handler_cost(const struct handler *handler)
{
    struct amount cost = handler->parts[PART_OWN];
    amount_join(&cost, handler->parts[PART_CALLED]);
    return cost;
}

static int compare_handlers(const void *a, const void *b)
{
    const struct handler *x = a, *y = b;
    uint64_t x_weight = handler_cost(x).weight, y_weight = handler_cost(y).weight;
    return x_weight != y_weight ? COMPARE(y_weight, x_weight) : strcmp(x->name, y->name);
}

bool bytecodes_init(struct bytecodes *ret, const struct profile *profile, const char *pattern,
                    struct error *err)
{
    *ret = (struct bytecodes){
        .profile = profile,
        .name_of_function = xcalloc(profile->functions.count, sizeof *ret->name_of_function),
        .frame_of_stack = xcalloc(profile->tables.stacks.count, sizeof *ret->frame_of_stack),
    };
    if (pattern && !name_by_pattern(ret, pattern, err))
        return false;
    for (size_t i = 0; !pattern && i < profile->functions.count; i++)
        ret->name_of_function[i] =
            bytecode_of_handler(profile->functions.items[i].name, &ret->names);
    count_stacks(ret);
    vec_sort(&ret->handlers, compare_handlers);
    vec_each (handler, &ret->handlers)
        vec_sort(&handler->callees, compare_hot_functions);
    return true;
}

void bytecodes_free(struct bytecodes *bytecodes)
{
    vec_each (handler, &bytecodes->handlers)
        vec_free(&handler->callees);
    vec_free(&bytecodes->handlers);
    pool_free(&bytecodes->names);
    free(bytecodes->name_of_function);
    free(bytecodes->frame_of_stack);
}

const struct handler *find_handler(const struct bytecodes *bytecodes, const char *name)
{
    return vec_find(
        handler, &bytecodes->handlers,
        text_equal(handler->name, name) ||
            text_equal(bytecodes->profile->functions.items[handler->function].name, name));
}

uint32_t *handler_frames(const struct bytecodes *bytecodes, const struct handler *handler)
{
    const struct profile *profile = bytecodes->profile;
    uint32_t *frames = xcalloc(profile->tables.stacks.count, sizeof *frames);
    for (size_t id = 0; id < profile->tables.stacks.count; id++) {
        uint32_t frame = bytecodes->frame_of_stack[id];
        bool is_its =
            frame != NO_ID &&
            bytecodes->name_of_function[profile->frames.items[frame].function] == handler->name;
        frames[id] = is_its ? frame : NO_ID;
    }
    return frames;
}
