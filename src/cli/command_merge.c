#include "cli/console.h"
#include "cli/input.h"
#include "format/recording/file.h"
#include "store/merge.h"

static bool run(struct call *call)
{
    const char *output = option_text(call, "output");
    if (!output || !call->operands.count)
        return fail(&call->err, ERR_USAGE,
                    "give the files and where to write, as in `jitsight merge a.data b.data -o "
                    "all.data`");
    const char *const *inputs = (const char *const *)call->operands.items;
    vec_each (input, &call->operands)
        if (!spares_input(call, output, *input) || !earlier_file_spares_input(call, output, *input))
            return false;
    struct replay_options options;
    struct recording_file file;
    if (!input_options(call, inputs[0], &options) ||
        !recording_file_create(&file, output, &call->err))
        return false;
    struct progress *progress = progress_start("Merging");
    bool ok = merge_recordings(inputs, call->operands.count, options, file.fd, output,
                               &call->warnings, &call->err) &&
              recording_file_take_name(&file, &call->err);
    progress_stop(progress);
    if (ok)
        announce_recording(call, file.fd, output, call->operands.count);
    recording_file_close(&file);
    return ok;
}

const struct command command_merge = {
    .name = "merge",
    .rank = 115,
    .summary = "add up profiles from many runs or machines",
    .operands = "FILE... -o OUT",
    .description =
        "Writes one complete recording with the samples of all inputs, which follow one another\n"
        "in time. Processes of different runs stay apart. An earlier OUT becomes OUT.old.",
    .examples = "jitsight merge jitsight.data.0* -o hour.data\n"
                "jitsight merge web1.data web2.data perf.data -o fleet.data",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "OUT", "where to write"},
            FILE_FINDING_OPTIONS,
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
