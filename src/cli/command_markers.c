#include "cli/console.h"
#include "cli/input.h"
#include "format/etl/etl.h"
#include "output/text/crash.h"
#include "output/text/markers.h"

enum { DEFAULT_TEXT_ROWS = 30, DEFAULT_TEXT_FUNCTIONS = 3, DEFAULT_JSON_FUNCTIONS = 10 };

static void write_text(const struct terminal *terminal, const struct marker_report *report,
                       size_t limit)
{
    const struct event_log *log = report->profile->log;
    terminal_end_line(terminal);
    if (log->markers.count) {
        print_marker_report(terminal, report, limit);
        print_crashes(terminal, log);
    } else if (log_is_from_windows(log)) {
        terminal_line(
            terminal, STYLE_PLAIN,
            "No markers. They come from TraceLogging events: enable a provider such as "
            "*Jitsight.Markers while tracing, or name a folder of marker files with --jit.");
    } else {
        terminal_line(terminal, STYLE_PLAIN,
                      "No markers. A program writes them with jitsight/jit.h, or to a file "
                      "marker-PID.txt.");
    }
    terminal_end_line(terminal);
}

static bool run(struct call *call)
{
    size_t limit, functions;
    if (!option_limit(call, "limit", DEFAULT_TEXT_ROWS, 0, &limit) ||
        !option_limit(call, "functions", DEFAULT_TEXT_FUNCTIONS, DEFAULT_JSON_FUNCTIONS,
                      &functions))
        return false;
    AUTO_PROFILE struct profile *profile =
        load_profile(call, input_path(call), (struct profile_options){.keeps_times = true});
    if (!profile)
        return false;
    CLEANUP(marker_report_free) struct marker_report report;
    marker_report_init(&report, profile, limit, functions);
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    struct result_stream result;
    view_open(&result, call, profile);
    if (result.is_json)
        json_marker_report(&result.json, &report, limit);
    else
        write_text(&result.terminal, &report, limit);
    return view_close(&result, call, &quality);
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
