#include "cli/input.h"
#include "cli/record_summary.h"
#include "record/record_command.h"

#include <unistd.h>

enum { MIN_STACK_COPY_BYTES = 256 };

static bool read_sampler_options(struct call *call, struct sampler_options *ret)
{
    static const char *const methods[] = {[STACKS_AUTO] = "auto",
                                          [STACKS_FP] = "fp",
                                          [STACKS_DWARF] = "dwarf",
                                          [STACKS_NONE] = "none",
                                          NULL};
    int method = STACKS_AUTO;
    if (!option_number(call, "freq", 1, UINT32_MAX, &ret->rate_hz) ||
        !option_choice(call, "stacks", methods, &method) ||
        !option_size(call, "stack-size", MIN_STACK_COPY_BYTES, MAX_STACK_COPY_BYTES,
                     &ret->stack_bytes))
        return false;
    ret->stacks = method;
    if (ret->stack_bytes && (method == STACKS_FP || method == STACKS_NONE))
        return fail(&call->err, ERR_USAGE,
                    "--stacks %s copies no stack, so --stack-size does not apply", methods[method]);
    return true;
}

static bool run(struct call *call)
{
    const char *path = option_text(call, "output");
    struct record_options options = {.path = path ? path : DEFAULT_RECORDING,
                                     .argv = call->operands.items,
                                     .environment = environ,
                                     .skips_runtime_setup = option_given(call, "no-runtime-setup")};
    if (!read_sampler_options(call, &options.sampler))
        return false;
    if (!call->operands.count)
        return fail(&call->err, ERR_USAGE,
                    "nothing to record: give a command, as in `jitsight record -- node app.js`");
    struct record_outcome outcome;
    bool ok = record_command(&options, &call->warnings, &outcome, &call->err);
    call->exit_status = outcome.exit_status;
    if (ok && !option_given(call, "quiet"))
        print_record_summary(options.path, &call->warnings);
    if (!ok && outcome.has_file)
        error_set(&call->err, call->err.kind,
                  "%s; the recording stopped there, and what it holds can be read", call->err.text);
    return ok;
}

const struct command command_record = {
    .name = "record",
    .rank = 10,
    .summary = "profile a command",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .description =
        "Runs the command and samples it, with all its threads and children. Runtimes inside\n"
        "are told to name their code. The command's streams, signals and exit status pass\n"
        "through, and Ctrl-C leaves a whole recording. An earlier one becomes FILE.old.",
    .examples = "jitsight record -- node app.js\n"
                "jitsight record -F 4000 -o build.data -- npm run build",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "FILE", "where to write (default: " DEFAULT_RECORDING ")"},
            {"freq", 'F', "HZ", "samples for each second of CPU time (default: 999)"},
            {"stacks", 0, "METHOD", "auto, fp (frame pointers), dwarf (unwinding only) or none"},
            {"stack-size", 0, "BYTES",
             "how much stack to copy for unwinding, up to 63K (default: 48K)"},
            {"no-runtime-setup", 0, NULL, "leave the command's environment as it is"},
            {"quiet", 'q', NULL, "print no summary"},
            {0},
        },
    .runs_program = true,
    .run = run,
};
