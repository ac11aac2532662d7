#include "cli/console.h"
#include "output/text/call_trace.h"
#include "trace/guard.h"
#include "trace/trace_command.h"

#include <unistd.h>

static bool read_tier(struct call *call, struct seeker_options *ret)
{
    const char *names[TIER_KERNEL + 1] = {0};
    for (enum tier tier = 0; tier < TIER_KERNEL; tier++)
        names[tier] = tier_name(tier);
    int tier = 0;
    if (!option_choice(call, "tier", names, &tier))
        return false;
    ret->has_tier = option_given(call, "tier");
    ret->tier = tier;
    return true;
}

static bool read_options(struct call *call, struct trace_options *ret)
{
    *ret = (struct trace_options){
        .argv = call->operands.items,
        .environment = environ,
        .skips_runtime_setup = option_given(call, "no-runtime-setup"),
        .path = option_text(call, "output"),
        .seeker = {.function = option_text(call, "symbol"),
                   .avoids_hardware = option_given(call, "software-breakpoints")},
        .library = option_text(call, "library"),
        .max_steps = DEFAULT_MAX_STEPS};
    if (!ret->seeker.function || !*ret->seeker.function || !call->operands.count)
        return fail(&call->err, ERR_USAGE,
                    "give a function and a command, as in `jitsight trace -s parse -- ./app`");
    return option_number(call, "skip", 0, INT64_MAX, &ret->seeker.skip) &&
           option_number(call, "max-steps", 1, INT32_MAX, &ret->max_steps) &&
           read_tier(call, &ret->seeker);
}

static bool print_result(struct call *call, const struct call_trace *trace)
{
    // The command's last line may have no end, and neither a pipe nor a terminal tells. Scripts
    // that know what the command prints count on the JSON coming straight after it.
    if (!option_given(call, "json") || isatty(STDOUT_FILENO)) {
        putchar('\n');
        fflush(stdout);
    }
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json)
        json_call_trace(&result.json, trace);
    else
        print_call_trace(&result.terminal, trace);
    return result_close(&result, call);
}

static bool run(struct call *call)
{
    struct trace_options options;
    struct guard guard;
    if (!read_options(call, &options) || !guard_split(&guard, &call->exit_status, &call->err))
        return false;
    if (!guard.is_worker) {
        call->fatal_signal = *guard.fatal_signal;
        return true;
    }
    options.guard = &guard;
    struct trace_outcome outcome;
    bool ok = trace_command(&options, &call->warnings, &outcome, &call->err);
    call->exit_status = outcome.exit_status;
    *guard.fatal_signal = outcome.fatal_signal;
    if (outcome.trace.entries.count && !outcome.is_abandoned)
        ok &= print_result(call, &outcome.trace);
    call_trace_free(&outcome.trace);
    return ok || outcome.is_abandoned;
}

const struct command command_trace = {
    .name = "trace",
    .rank = 85,
    .summary = "every call and return inside one call",
    .operands = "-s FUNCTION [--] COMMAND [ARGUMENT...]",
    .description =
        "Runs the command, stops at a call of a native or generated function, and steps that\n"
        "thread until the call returns. The command then runs on at full speed. When it has\n"
        "ended, the call tree is printed, with exact instruction counts and each change of errno.",
    .examples = "jitsight trace -s dlopen -- ./app\n"
                "jitsight trace -s parse --tier optimized -- node app.js\n"
                "jitsight trace -s handle --skip 100 -o call.data -- ./server",
    .options =
        (const struct option_spec[]){
            {"symbol", 's', "FUNCTION", "the function, named as in a report"},
            {"skip", 0, "N", "let this many calls pass first (default: 0)"},
            {"tier", 0, "TIER", "count only calls of code in this tier, such as optimized"},
            {"library", 0, "NAME", "show only calls into libraries whose path contains NAME"},
            {"max-steps", 0, "N", "stop tracing after this many instructions (default: 1000000)"},
            {"output", 'o', "FILE", "also write a recording, with a sample for each instruction"},
            {"software-breakpoints", 0, NULL, "do not use the processor's debug registers"},
            {"no-runtime-setup", 0, NULL, "leave the command's environment as it is"},
            JSON_OPTION,
            {0},
        },
    .runs_program = true,
    .run = run,
};
