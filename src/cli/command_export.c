#include "cli/console.h"
#include "cli/input.h"
#include "output/folded.h"

static bool run(struct call *call)
{
    static const char *const formats[] = {"folded", NULL};
    int format = 0;
    if (!option_choice(call, "format", formats, &format))
        return false;
    AUTO_PROFILE struct profile *profile =
        load_profile(call, input_path(call), (struct profile_options){0});
    struct result_stream result;
    if (!profile || !result_open_file(&result, call, option_text(call, "output")))
        return false;
    write_folded(result.terminal.out, profile);
    return result_close(&result, call);
}

const struct command command_export = {
    .name = "export",
    .rank = 100,
    .summary = "write the profile for another tool",
    .operands = "[FILE]",
    .description = "Writes folded stacks, which flame graph tools read.",
    .examples = "jitsight export -f folded -o app.folded",
    .options =
        (const struct option_spec[]){
            {"format", 'f', "FORMAT", "folded"},
            {"output", 'o', "OUT", "where to write (default: standard output)"},
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
