#include "cli/annotation.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/text/bytecodes.h"

enum { DEFAULT_TEXT_ROWS = 30 };

static void warn_of_gaps(struct call *call, const struct bytecodes *bytecodes,
                         const struct quality *quality)
{
    const char *pattern = option_text(call, "handlers");
    if (!bytecodes->handlers.count && pattern)
        warn_of(&call->warnings, "no sampled function matches --handlers '%s'", pattern);
    else if (!bytecodes->handlers.count)
        warn_of(&call->warnings, "no sample is in a bytecode handler of a known runtime; "
                                 "--handlers REGEX names those of any other interpreter");
    else if (!quality->has_stacks)
        warn_of(&call->warnings, "this profile has no stacks, so what handlers call is left out");
}

static bool show_table(struct call *call, const struct bytecodes *bytecodes, size_t limit)
{
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, bytecodes->profile);
    warn_of_gaps(call, bytecodes, &quality);
    struct result_stream result;
    view_open(&result, call, bytecodes->profile);
    if (result.is_json) {
        json_bytecodes(&result.json, bytecodes, limit);
    } else {
        if (bytecodes->handlers.count)
            print_bytecodes(&result.terminal, bytecodes, limit);
        terminal_end_line(&result.terminal);
    }
    return view_close(&result, call, &quality);
}

static bool show_handler(struct call *call, const struct bytecodes *bytecodes, const char *name,
                         struct annotator_options options)
{
    const struct handler *handler = find_handler(bytecodes, name);
    if (!handler)
        return fail(&call->err, ERR_ABSENT,
                    "no sampled handler is named exactly '%s'; without -s, --limit 0 lists them",
                    name);
    AUTO_FREE uint32_t *frames = handler_frames(bytecodes, handler);
    options.frame_of_stack = frames;
    return show_annotation(call, bytecodes->profile, handler->function, options);
}

static bool run(struct call *call)
{
    struct annotator_options options;
    size_t limit;
    if (!read_annotator_options(call, &options) ||
        !option_limit(call, "limit", DEFAULT_TEXT_ROWS, 0, &limit))
        return false;
    const char *name = option_text(call, "symbol");
    AUTO_PROFILE struct profile *profile =
        load_profile(call, input_path(call), (struct profile_options){.needs_lines = name != NULL});
    if (!profile)
        return false;
    CLEANUP(bytecodes_free) struct bytecodes bytecodes;
    if (!bytecodes_init(&bytecodes, profile, option_text(call, "handlers"), &call->err))
        return false;
    return name ? show_handler(call, &bytecodes, name, options)
                : show_table(call, &bytecodes, limit);
}

const struct command command_bytecodes = {
    .name = "bytecodes",
    .rank = 31,
    .summary = "show an interpreter's time by bytecode handler",
    .operands = "[FILE]",
    .description =
        "Gives each sample to the innermost bytecode handler on its stack. Own is the handler's\n"
        "code, and Called is builtins, inline caches and the runtime; Cost is their share of all\n"
        "samples. Compiled and Interpreted are functions of the program that it called.",
    .examples = "jitsight record -- node --max-lazy --no-opt --no-sparkplug app.js\n"
                "jitsight bytecodes\n"
                "jitsight bytecodes -s Add\n"
                "jitsight bytecodes --handlers '^op_'",
    .options =
        (const struct option_spec[]){
            {"symbol", 's', "HANDLER", "annotate the handler of exactly this name"},
            {"handlers", 0, "REGEX", "the functions that are handlers (default: the runtime's)"},
            {"limit", 0, "N", "at most N handlers; 0 is all (default: 30; in JSON 0)"},
            ANNOTATION_OPTIONS,
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
