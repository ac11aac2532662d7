#include "cli/console.h"
#include "cli/input.h"
#include "output/text/findings.h"
#include "output/text/focused_files.h"
#include "output/text/overview.h"
#include "output/text/report.h"
#include "output/text/table.h"

enum { DEFAULT_TEXT_ROWS = 30, PROGRAM_ROWS = 20, NATIVE_ROWS = 5 };

#define DEFAULT_TEXT_MIN_SHARE 0.005

struct request {
    bool is_tree, is_native;
    bool is_plain; // so that it is the first screen, where there is a runtime
    bool has_limit;
    size_t limit; // SIZE_MAX: none
    const char *focus;
    struct tree_options tree;
};

static bool read_request(struct call *call, struct request *ret)
{
    *ret = (struct request){.tree.keys = DEFAULT_KEYS};
    ret->tree.is_inverted = option_given(call, "callers");
    if (ret->tree.is_inverted && option_given(call, "tree"))
        return fail(&call->err, ERR_USAGE,
                    "--tree goes down from the root and --callers goes up to it; choose one");
    ret->is_tree = ret->tree.is_inverted || option_given(call, "tree");
    ret->tree.min_share = option_given(call, "json") ? 0 : DEFAULT_TEXT_MIN_SHARE;
    const char *keys = option_text(call, "by");
    ret->is_native = option_given(call, "native");
    if (ret->is_native && option_given(call, "no-native"))
        return fail(&call->err, ERR_USAGE, "--native shows what --no-native hides; choose one");
    ret->is_plain = !ret->is_tree && !keys && !ret->is_native && !option_given(call, "json") &&
                    !option_given(call, "no-native");
    ret->focus = option_text(call, "focus");
    ret->has_limit = option_given(call, "limit");
    if ((keys && !parse_keys(keys, &ret->tree.keys, &call->err)) ||
        !option_limit(call, "limit", ret->is_tree ? 0 : DEFAULT_TEXT_ROWS, 0, &ret->limit) ||
        !option_percent(call, "min-percent", &ret->tree.min_share))
        return false;
    if (!ret->is_tree && option_given(call, "min-percent"))
        return fail(&call->err, ERR_USAGE,
                    "--min-percent needs --tree or --callers; --limit bounds a list of rows");
    ret->tree.max_children = ret->limit == SIZE_MAX ? 0 : ret->limit;
    return true;
}

static void write_json(struct json *json, const struct profile *profile,
                       const struct request *request)
{
    CLEANUP(flat_report_free) struct flat_report flat;
    flat_report_init(&flat, profile, request->tree.keys);
    json_activities(json, profile);
    json_flat_report(json, &flat, request->limit);
    if (request->is_tree) {
        CLEANUP(call_tree_free) struct call_tree tree;
        call_tree_init(&tree, profile, &request->tree);
        json_call_tree(json, &tree);
    }
}

static void print_tree(const struct terminal *terminal, const struct profile *profile,
                       const struct request *request)
{
    CLEANUP(call_tree_free) struct call_tree tree;
    call_tree_init(&tree, profile, &request->tree);
    print_call_tree(terminal, &tree);
    if (tree.is_pruned)
        terminal_line(terminal, STYLE_DIM,
                      "Lighter branches are left out; --min-percent 0%s shows all.",
                      request->tree.max_children ? " --limit 0" : "");
}

static void print_flat(const struct terminal *terminal, const struct profile *profile,
                       const struct request *request)
{
    CLEANUP(flat_report_free) struct flat_report flat;
    flat_report_init(&flat, profile, request->tree.keys);
    if (!request->is_native && print_focused_files(terminal, &flat, request->focus, request->limit))
        return;
    (request->is_native ? print_native_report : print_flat_report)(terminal, &flat, request->limit);
    print_more_rows(terminal, flat.rows.count, request->limit);
}

// False, and prints nothing, if no function of the program has samples.
static bool print_first_screen(const struct terminal *terminal, const struct profile *profile,
                               const struct request *request)
{
    CLEANUP(overview_free) struct overview overview;
    overview_init(&overview, profile);
    if (!overview.program.rows.count)
        return false;
    size_t limit = request->has_limit ? request->limit : PROGRAM_ROWS;
    terminal_end_line(terminal);
    print_program_report(terminal, &overview.program, limit);
    print_more_rows(terminal, overview.program.rows.count, limit);
    terminal_end_line(terminal);
    if (overview.natives.count) {
        print_native_rows(terminal, &overview, MIN(limit, NATIVE_ROWS));
        terminal_line(terminal, STYLE_DIM,
                      "Their %s also in the functions above that called them; --native shows all.",
                      weighs_bytes(profile) ? "bytes are" : "time is");
        terminal_end_line(terminal);
    }
    return true;
}

static void write_text(const struct terminal *terminal, const struct profile *profile,
                       const struct request *request)
{
    if (profile->sample_count) {
        terminal_end_line(terminal);
        (request->is_tree ? print_tree : print_flat)(terminal, profile, request);
        terminal_end_line(terminal);
    } else if (profile->log->markers.count) {
        terminal_line(terminal, STYLE_PLAIN, "It has markers, which `jitsight markers` lists.");
    }
}

// As `view_close`, with the findings last.
static bool close_report(struct result_stream *result, struct call *call,
                         const struct profile *profile, const struct quality *quality)
{
    CLEANUP(report_findings_free) struct report_findings findings;
    report_findings_init(&findings, profile);
    const char *path = call->operands.count ? call->operands.items[0] : NULL;
    if (result->is_json) {
        json_findings(&result->json, &findings, path);
        return view_close(result, call, quality);
    }
    print_quality(&result->terminal, quality, NOTABLE_SHARE);
    print_findings(&result->terminal, &findings, path);
    return result_close(result, call);
}

static bool run(struct call *call)
{
    struct request request;
    if (!read_request(call, &request))
        return false;
    struct profile_options needs = {.needs_lines = has_key(request.tree.keys, KEY_LINE)};
    // Native code has no file or package of the program's, so it counts in its caller's.
    needs.filter.hides_native = !request.is_native && (has_key(request.tree.keys, KEY_FILE) ||
                                                       has_key(request.tree.keys, KEY_PACKAGE));
    AUTO_PROFILE struct profile *profile = load_profile(call, input_path(call), needs);
    if (!profile)
        return false;
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    struct result_stream result;
    view_open(&result, call, profile);
    if (request.is_plain && profile->has_runtime && !result.terminal.columns)
        result.terminal.columns = OVERVIEW_COLUMNS;
    if (!result.is_json && !request.is_native && profile->has_runtime)
        print_activities(&result.terminal, profile);
    if (request.is_plain && names_program(profile) &&
        print_first_screen(&result.terminal, profile, &request))
        return close_report(&result, call, profile, &quality);
    quality_note_native_rows(&quality, profile);
    if (result.is_json)
        write_json(&result.json, profile, &request);
    else
        write_text(&result.terminal, profile, &request);
    return request.is_plain || result.is_json ? close_report(&result, call, profile, &quality)
                                              : view_close(&result, call, &quality);
}

const struct command command_report = {
    .name = "report",
    .rank = 20,
    .summary = "show where the time goes",
    .operands = "[FILE]",
    .description =
        "Shows the activities and the program's functions with most samples, or the call tree.\n"
        "Self is a function's own share, with the runtime and native code that it calls; Total\n"
        "includes all that it calls. FILE defaults to jitsight.data, then perf.data; - is\n"
        "standard input.",
    .examples = "jitsight report\n"
                "jitsight report --by function,tier --limit 10\n"
                "jitsight report --by file --focus /rules/\n"
                "jitsight report --callers --focus '^parse'\n"
                "jitsight report perf.data --tree --time 2,5",
    .options =
        (const struct option_spec[]){
            {"by", 0, "KEY,...",
             "function, library, tier, line, file, package, activity, type, pid or thread",
             "function library tier line file package activity type pid thread"},
            {"native", 0, NULL, "one table of all functions, each with only its own samples"},
            {"tree", 0, NULL, "the call tree, from each thread's first function down"},
            {"callers", 0, NULL, "the inverted tree: each hot function, then its callers"},
            {"limit", 0, "N",
             "at most N rows, or branches at each fork; 0 is all (default: 20 or 30 rows)"},
            {"min-percent", 0, "P",
             "leave out lighter branches of a tree (default: 0.5; in JSON 0)"},
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
