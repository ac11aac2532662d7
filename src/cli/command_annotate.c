#include "cli/annotation.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/text/annotate.h"

#include <inttypes.h>

enum { DEFAULT_CANDIDATES = 30 };

static bool offer_choice(struct call *call, const struct profile *profile,
                         const candidate_vec *candidates)
{
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json)
        json_candidates(&result.json, profile, candidates);
    else
        print_candidates(&result.terminal, profile, candidates,
                         option_given(call, "all") ? SIZE_MAX : DEFAULT_CANDIDATES);
    return result_close(&result, call) &&
           fail(&call->err, ERR_USAGE, "%zu functions match '%s'; add --pick N to choose one",
                candidates->count, option_text(call, "symbol"));
}

// `pick` counts from 1, and is 0 if it was not given.
static bool choose(struct call *call, const struct profile *profile,
                   const candidate_vec *candidates, uint64_t pick, uint32_t *ret)
{
    const char *name = option_text(call, "symbol");
    if (!candidates->count && name)
        return fail(&call->err, ERR_ABSENT,
                    "no sampled function matches '%s'; `jitsight report --limit 0` lists them",
                    name);
    if (!candidates->count)
        return fail(&call->err, ERR_ABSENT, "there is nothing to annotate: %s",
                    profile->sample_count  ? "no sample has a name; `jitsight report` says why"
                    : profile->is_filtered ? "no sample passes the filters"
                                           : "the profile has no samples");
    if (pick > candidates->count)
        return fail(&call->err, ERR_USAGE, "--pick %" PRIu64 ": the last choice is %zu", pick,
                    candidates->count);
    if (name && !pick && candidates->count > 1)
        return offer_choice(call, profile, candidates);
    *ret = candidates->items[pick ? pick - 1 : 0].function;
    return true;
}

static bool run(struct call *call)
{
    struct annotator_options options;
    uint64_t pick = 0;
    if (!read_annotator_options(call, &options) ||
        !option_number(call, "pick", 1, UINT32_MAX, &pick))
        return false;
    AUTO_PROFILE struct profile *profile =
        load_profile(call, input_path(call), (struct profile_options){.needs_lines = true});
    if (!profile)
        return false;
    AUTO_VEC candidate_vec candidates = find_candidates(profile, option_text(call, "symbol"));
    uint32_t function = NO_ID;
    return choose(call, profile, &candidates, pick, &function) &&
           show_annotation(call, profile, function, options);
}

const struct command command_annotate = {
    .name = "annotate",
    .rank = 30,
    .summary = "show a function's hottest instructions and lines",
    .operands = "[FILE]",
    .description =
        "Disassembles a function, native or generated, with the samples of each instruction\n"
        "and its source lines. Each compilation is shown apart. Self counts samples on the\n"
        "instruction; Called, those in what it calls.",
    .examples = "jitsight annotate\n"
                "jitsight annotate -s parseHeader --all\n"
                "jitsight annotate perf.data -s '(anonymous)' --pick 2",
    .options =
        (const struct option_spec[]){
            {"symbol", 's', "FUNCTION", "its name, or part of it (default: the hottest)"},
            {"pick", 0, "N", "the Nth hottest of the functions that match"},
            ANNOTATION_OPTIONS,
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
