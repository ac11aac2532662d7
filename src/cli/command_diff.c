#include "analysis/overview.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/export/export.h"
#include "output/text/diff.h"

#include <math.h>

enum { DEFAULT_TEXT_ROWS = 20 };

static void write_json(struct json *json, const struct diff *diff, size_t limit)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        CLEANUP(quality_free) struct quality quality;
        quality_init(&quality, diff->profiles[side]);
        json_begin_object(json, side == SIDE_BASE ? "a" : "b");
        json_profile_heading(json, diff->profiles[side]);
        json_unsigned(json, "weight", diff->profiles[side]->total_weight);
        json_quality(json, &quality);
        json_end_object(json);
    }
    // Whatever the gate judges, these rows are of all functions.
    CLEANUP(diff_free) struct diff of_all = {0};
    struct diff_options options = diff->options;
    options.is_of_program = false;
    if (diff->options.is_of_program)
        diff_init(&of_all, diff->profiles[SIDE_BASE], diff->profiles[SIDE_NEXT], options);
    json_diff(json, diff->options.is_of_program ? &of_all : diff, limit);
}

static bool have_one_event(const struct profile *a, const struct profile *b)
{
    return are_like_events(shown_event(a), shown_event(b));
}

static void write_text(const struct terminal *terminal, const struct diff *diff, size_t limit)
{
    static const char *const labels[SIDE_COUNT] = {"A: ", "B: "};
    const struct profile *base = diff->profiles[SIDE_BASE], *next = diff->profiles[SIDE_NEXT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        terminal_print(terminal, STYLE_BOLD, "%s", labels[side]);
        print_profile_heading(terminal, diff->profiles[side]);
    }
    if (have_one_event(base, next))
        terminal_line(terminal, STYLE_PLAIN, "In all, B has %.1f%% of A's %s.",
                      percent_of(next->total_weight, base->total_weight), shown_event_name(base));
    terminal_end_line(terminal);
    print_diff(terminal, diff, limit);
    terminal_end_line(terminal);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        CLEANUP(quality_free) struct quality quality;
        quality_init(&quality, diff->profiles[side]);
        terminal_print(terminal, STYLE_BOLD, "%s", labels[side]);
        print_quality(terminal, &quality, NOTABLE_SHARE);
    }
}

static struct profile *load_side(struct call *call, enum side side)
{
    const char *path = call->operands.items[side];
    struct profile *profile = load_profile(call, path, (struct profile_options){0});
    if (!profile || profile->sample_count)
        return profile;
    profile_destroy(profile);
    error_set(&call->err, ERR_ABSENT, "%s: no samples to compare", path);
    return NULL;
}

static bool check_events(struct call *call, const struct profile *base, const struct profile *next)
{
    if (have_one_event(base, next))
        return true;
    if (option_given(call, "absolute"))
        return fail(&call->err, ERR_UNSUPPORTED,
                    "--absolute cannot compare %s with %s (%s with %s)", shown_event_name(base),
                    shown_event_name(next), weight_unit_name(event_unit(shown_event(base))),
                    weight_unit_name(event_unit(shown_event(next))));
    // A count may be of either, as in folded stacks.
    enum weight_unit a = event_unit(shown_event(base)), b = event_unit(shown_event(next));
    if (option_given(call, "fail-above") && a != b && a != WEIGHT_COUNT && b != WEIGHT_COUNT)
        return fail(&call->err, ERR_UNSUPPORTED,
                    "--fail-above cannot compare %s with %s (%s with %s); choose with --event",
                    shown_event_name(base), shown_event_name(next), weight_unit_name(a),
                    weight_unit_name(b));
    if (!text_equal(shown_event_name(base), shown_event_name(next)))
        warn_of(&call->warnings, "the profiles are of different events, %s and %s",
                shown_event_name(base), shown_event_name(next));
    return true;
}

static bool check_gate(struct call *call, const struct diff *diff, const struct gate *gate)
{
    for (enum side side = 0; side < SIDE_COUNT && option_given(call, "fail-above"); side++)
        if (source_is_damaged(diff->profiles[side]->replay.source))
            return fail(&call->err, ERR_MALFORMED,
                        "%s: is damaged, so --fail-above cannot tell whether anything grew",
                        diff->profiles[side]->replay.source->name);
    if (!gate->failures.count)
        return true;
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_failures(gate, &text);
    return fail(&call->err, ERR_MALFORMED, "%s, which is beyond noise and above --fail-above %g",
                buffer_text(&text), 100 * gate->limit);
}

static bool run(struct call *call)
{
    size_t limit;
    CLEANUP(gate_free) struct gate gate = {.limit = INFINITY};
    if (!option_limit(call, "limit", DEFAULT_TEXT_ROWS, 0, &limit) ||
        !option_percent(call, "fail-above", &gate.limit))
        return false;
    if (call->operands.count != SIDE_COUNT)
        return fail(&call->err, ERR_USAGE, "name two profiles: the earlier, then the later");
    if (text_equal(call->operands.items[0], "-") && text_equal(call->operands.items[1], "-"))
        return fail(&call->err, ERR_USAGE, "only one profile can come from standard input");
    if (option_given(call, "native") && option_given(call, "no-native"))
        return fail(&call->err, ERR_USAGE, "--native shows what --no-native hides; choose one");
    AUTO_PROFILE struct profile *base = load_side(call, SIDE_BASE);
    AUTO_PROFILE struct profile *next = base ? load_side(call, SIDE_NEXT) : NULL;
    if (!next || !check_events(call, base, next))
        return false;
    bool is_used = option_given(call, "fail-above") || !option_given(call, "json");
    bool is_of_program = is_used && !option_given(call, "native") &&
                         !option_given(call, "no-native") && names_program(base) &&
                         names_program(next);
    CLEANUP(diff_free) struct diff diff;
    diff_init(&diff, base, next,
              (struct diff_options){.uses_total = option_given(call, "total"),
                                    .is_absolute = option_given(call, "absolute"),
                                    .is_of_program = is_of_program});
    gate.amounts_compare = have_one_event(base, next);
    gate_judge(&gate, &diff);
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json)
        write_json(&result.json, &diff, limit);
    else
        write_text(&result.terminal, &diff, limit);
    if (result.is_json && option_given(call, "fail-above"))
        json_gate(&result.json, &gate);
    return result_close(&result, call) && check_gate(call, &diff, &gate);
}

const struct command command_diff = {
    .name = "diff",
    .rank = 64,
    .summary = "compare two profiles, function by function",
    .operands = "A B",
    .description =
        "Matches the functions of A and B by name and source, and shows how the share of each\n"
        "changed, whether that is beyond sampling noise, and any change of tier.",
    .examples = "jitsight diff before.data after.data\n"
                "jitsight diff main.data branch.data --fail-above 2\n"
                "jitsight diff before.data after.data --total --time 50%,100%",
    .options =
        (const struct option_spec[]){
            {"fail-above", 0, "PERCENT",
             "exit 1 if a function or an activity grew by more points, in share and in time"},
            {"native", 0, NULL, "compare all functions, each with only its own samples"},
            {"total", 0, NULL, "compare each function with all that it calls"},
            {"absolute", 0, NULL, "compare time, not shares: for runs of a fixed amount of work"},
            {"limit", 0, "N", "at most N rows; 0 is all (default: 20; in JSON all)"},
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 2,
    .run = run,
};
