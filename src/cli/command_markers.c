#include "cli/console.h"
#include "cli/input.h"
#include "output/crash.h"
#include "output/markers.h"
#include "output/quality.h"

enum { DEFAULT_TEXT_ROWS = 30, DEFAULT_TEXT_FUNCTIONS = 3, DEFAULT_JSON_FUNCTIONS = 10 };

static void write_json(FILE *out, const struct marker_report *report, const struct quality *quality,
                       size_t limit)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_profile_heading(&json, report->profile);
    json_marker_report(&json, report, limit);
    json_quality(&json, quality);
    json_end_object(&json);
}

static void write_text(const struct terminal *terminal, const struct marker_report *report,
                       const struct quality *quality, size_t limit)
{
    if (!report->rows.count) {
        terminal_print(terminal, STYLE_PLAIN,
                       "No markers. A program writes them with jitsight/jit.h, or to a file "
                       "marker-PID.txt.");
        terminal_end_line(terminal);
        return;
    }
    print_profile_heading(terminal, report->profile);
    terminal_end_line(terminal);
    print_marker_report(terminal, report, limit);
    print_crashes(terminal, report->profile->log);
    terminal_end_line(terminal);
    print_quality(terminal, quality, NOTABLE_SHARE);
}

static bool run(struct call *call)
{
    bool is_json = option_given(call, "json");
    uint64_t limit = is_json ? 0 : DEFAULT_TEXT_ROWS;
    uint64_t functions = is_json ? DEFAULT_JSON_FUNCTIONS : DEFAULT_TEXT_FUNCTIONS;
    if (!option_number(call, "limit", 0, UINT32_MAX, &limit) ||
        !option_number(call, "functions", 0, UINT32_MAX, &functions))
        return false;
    AUTO_PROFILE struct profile *profile =
        load_profile(call, input_path(call), (struct profile_options){.keeps_times = true});
    if (!profile)
        return false;
    CLEANUP(marker_report_free) struct marker_report report;
    marker_report_init(&report, profile, functions ? functions : SIZE_MAX);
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

const struct command command_markers = {
    .name = "markers",
    .rank = 62,
    .summary = "list the spans that a program marked, and what ran inside them",
    .operands = "[FILE]",
    .description =
        "Lists markers by name: how many there were, how long the spans took by the clock, and\n"
        "the functions with most samples of their own inside them, on the marked thread.",
    .examples = "jitsight markers\n"
                "jitsight markers --functions 5 --json\n"
                "jitsight report --marker Collect",
    .options =
        (const struct option_spec[]){
            {"limit", 0, "N", "at most N names; 0 is all (default: 30; in JSON all)"},
            {"functions", 0, "N",
             "at most N functions for each; 0 is all (default: 3; in JSON 10)"},
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
