#include "cli/console.h"
#include "cli/input.h"
#include "output/quality.h"
#include "output/tiers.h"

enum { DEFAULT_TEXT_ROWS = 10, DEFAULT_SLICES = 10, MAX_SLICES = 10000 };

static void write_json(FILE *out, const struct tier_report *report, const struct quality *quality,
                       size_t limit)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_profile_heading(&json, report->profile);
    json_tier_report(&json, report, limit);
    json_quality(&json, quality);
    json_end_object(&json);
}

static void write_text(const struct terminal *terminal, const struct tier_report *report,
                       const struct quality *quality, size_t limit)
{
    print_profile_heading(terminal, report->profile);
    print_tier_report(terminal, report, limit);
    terminal_end_line(terminal);
    print_quality(terminal, quality, NOTABLE_SHARE);
}

static bool run(struct call *call)
{
    bool is_json = option_given(call, "json");
    uint64_t limit = is_json ? 0 : DEFAULT_TEXT_ROWS, slices = DEFAULT_SLICES;
    if (!option_number(call, "limit", 0, UINT32_MAX, &limit) ||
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
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    struct result_stream result;
    result_open(&result, call);
    if (is_json)
        write_json(result.terminal.out, &report, &quality, limit ? limit : SIZE_MAX);
    else
        write_text(&result.terminal, &report, &quality, limit ? limit : SIZE_MAX);
    return result_close(&result, call);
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
        "fell back afterwards. A sample counts for the innermost JIT function on its stack.",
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
