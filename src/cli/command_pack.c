#include "cli/console.h"
#include "cli/input.h"
#include "format/recording/file.h"
#include "store/pack.h"

static bool run(struct call *call)
{
    const char *output = option_text(call, "output");
    if (!output)
        return fail(&call->err, ERR_USAGE, "say where to write the recording with -o OUT");
    struct replay_options options;
    struct recording_file file;
    if (!input_options(call, input_path(call), &options) ||
        !earlier_file_spares_input(call, output, options.path) ||
        !recording_file_create(&file, output, &call->err))
        return false;
    struct progress *progress = progress_start("Packing");
    struct replay replay;
    bool ok = replay_open(&replay, &options, &call->warnings, &call->err) &&
              pack_recording(&replay, file.fd, output, &call->err) &&
              recording_file_take_name(&file, &call->err);
    progress_stop(progress);
    if (ok)
        announce_recording(call, file.fd, output, 1);
    replay_close(&replay);
    recording_file_close(&file);
    return ok;
}

const struct command command_pack = {
    .name = "pack",
    .rank = 110,
    .summary = "make any input a complete recording",
    .operands = "[FILE] -o OUT",
    .description =
        "Writes a recording that holds the sampled JIT code, symbols and lines, so that it reads\n"
        "the same anywhere. Copies of the stack are unwound and left out. It also mends a\n"
        "recording whose recorder was killed. An earlier OUT becomes OUT.old.",
    .examples = "jitsight pack perf.data -o app.data",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "OUT", "where to write"},
            FILE_FINDING_OPTIONS,
            {0},
        },
    .max_operands = 1,
    .run = run,
};
