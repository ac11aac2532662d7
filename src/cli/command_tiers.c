#include "cli/console.h"
#include "cli/input.h"
#include "output/text/slow_spots.h"
#include "output/text/tiers.h"

enum { DEFAULT_TEXT_ROWS = 10, DEFAULT_SLICES = 10, MAX_SLICES = 10000 };

static bool run(struct call *call)
{
    size_t limit;
    uint64_t slices = DEFAULT_SLICES;
    if (!option_limit(call, "limit", DEFAULT_TEXT_ROWS, 0, &limit) ||
        !option_number(call, "slices", 1, MAX_SLICES, &slices))
        return false;
    // Inlined functions count in their callers, so only --focus needs them read.
    struct profile_options needs = {.keeps_times = true,
                                    .hides_inlines = !option_given(call, "focus")};
    AUTO_PROFILE struct profile *profile = load_profile(call, input_path(call), needs);
    if (!profile)
        return false;
    CLEANUP(tier_report_free) struct tier_report report;
    tier_report_init(&report, profile, slices);
    CLEANUP(deopt_report_free) struct deopt_report deopts;
    deopt_report_init(&deopts, profile);
    CLEANUP(megamorphic_report_free) struct megamorphic_report caches;
    megamorphic_report_init(&caches, profile);
    megamorphic_find_lines(&caches);
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    struct result_stream result;
    view_open(&result, call, profile);
    if (result.is_json) {
        json_tier_report(&result.json, &report, limit);
        json_deopts(&result.json, &deopts, limit);
        json_megamorphic(&result.json, &caches, limit);
    } else {
        print_tier_report(&result.terminal, &report, limit);
        print_deopts(&result.terminal, &deopts, limit);
        print_megamorphic(&result.terminal, &caches, limit);
        terminal_end_line(&result.terminal);
    }
    return view_close(&result, call, &quality);
}

const struct command command_tiers = {
    .name = "tiers",
    .rank = 60,
    .summary = "show how the code warmed up, and what fell back",
    .operands = "[FILE]",
    .description =
        "Shows the share of each tier as the run goes on, when each function reached each tier "
        "and\n"
        "how often it was compiled, the hot functions that were never optimised, and those that\n"
        "fell back afterwards. Then come the deoptimisations with their lines and reasons, and "
        "the\n"
        "lines with megamorphic inline caches. A sample counts for the innermost JIT function on\n"
        "its stack.",
    .examples = "jitsight tiers\n"
                "jitsight tiers --time 0,2 --slices 20\n"
                "jitsight tiers --json",
    .options =
        (const struct option_spec[]){
            {"slices", 0, "N", "divide the time into N parts (default: 10)"},
            {"limit", 0, "N", "at most N functions in a list; 0 is all (default: 10; in JSON all)"},
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
