#include "analysis/function_choice.h"

#include "analysis/stack_amounts.h"
#include "base/text.h"

static bool is_named_exactly(const struct function *function, const char *text)
{
    return text_equal(function->name, text) || compare_text(function->signature, text) == 0 ||
           compare_text(function->symbol, text) == 0;
}

static bool is_named_partly(const struct function *function, const char *text)
{
    return strcasestr(function->name, text) ||
           (function->signature && strcasestr(function->signature, text));
}

// One for each function, in their order. Those without a name get no samples.
static struct hot_function *weigh_functions(const struct profile *profile)
{
    struct hot_function *all = xcalloc(profile->functions.count, sizeof *all);
    AUTO_FREE uint32_t *stacks_seen = xcalloc(profile->functions.count, sizeof *stacks_seen);
    AUTO_FREE struct amount *amounts = amounts_by_stack(profile);
    for (uint32_t id = 0; id < profile->tables.stacks.count; id++) {
        bool is_leaf = true;
        for (struct frame_walk walk = frames_from_leaf(profile, id);
             amounts[id].count && next_frame(profile, &walk); is_leaf = false) {
            uint32_t function = profile->frames.items[walk.frame].function;
            if (walk.location->naming > NAMING_AMBIGUOUS || stacks_seen[function] > id)
                continue;
            stacks_seen[function] = id + 1;
            all[function].function = function;
            amount_join(&all[function].total, amounts[id]);
            if (is_leaf)
                amount_join(&all[function].self, amounts[id]);
        }
    }
    return all;
}

candidate_vec find_candidates(const struct profile *profile, const char *text)
{
    static bool (*const matchers[])(const struct function *, const char *) = {is_named_exactly,
                                                                              is_named_partly};
    AUTO_FREE struct hot_function *all = weigh_functions(profile);
    candidate_vec found = {0};
    for (size_t pass = 0; pass < COUNT_OF(matchers) && !found.count; pass++)
        for (size_t i = 0; i < profile->functions.count; i++)
            if (all[i].total.count && (!text || matchers[pass](&profile->functions.items[i], text)))
                vec_push(&found, all[i]);
    vec_sort(&found, compare_hot_functions);
    return found;
}
