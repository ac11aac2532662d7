#include "record/record_command.h"

#include "base/file.h"
#include "record/kernel_settings.h"
#include "record/launch.h"
#include "record/perf_sampler.h"
#include "record/recorder.h"
#include "record/recording_file.h"
#include "record/runtime_setup.h"

struct run {
    const struct record_options *options;
    struct warnings *warnings;
    struct recording_file file;
    struct launch launch;
    struct event_log log;
    bool has_file;
};

static void describe_run(struct run *run)
{
    struct event_log *log = &run->log;
    CLEANUP(buffer_free) struct buffer command = {0};
    for (char *const *word = run->options->argv; *word; word++)
        buffer_format(&command, "%s%s", command.count ? " " : "", *word);
    log->command = pool_text(&log->strings, buffer_text(&command));
    describe_machine(log);
    if (!log->types.items[0].excludes_kernel)
        vec_push(&log->changes, kernel_mapping());
}

static bool record_with(struct run *run, struct sampler *sampler, struct error *err)
{
    describe_run(run);
    struct recorder *recorder =
        recorder_start(sampler, &run->log, run->file.fd, run->options->path, run->warnings, err);
    if (!recorder)
        return false;
    bool ok = launch_release(&run->launch, err);
    if (ok) {
        ok = run->has_file = recording_file_take_name(&run->file, err);
        launch_wait(&run->launch);
    }
    struct error lesser;
    return recorder_finish(recorder, ok ? err : &lesser) && ok;
}

static bool launch_and_record(struct run *run, char *const *environment, struct error *err)
{
    if (!launch_prepare(&run->launch, run->options->argv, environment, err))
        return false;
    allow_many_files();
    struct sampler *sampler =
        perf_sampler_open(run->launch.pid, &run->options->sampler, &run->log, run->warnings, err);
    bool ok = sampler && record_with(run, sampler, err);
    if (sampler)
        sampler->ops->destroy(sampler);
    launch_finish(&run->launch);
    return ok;
}

bool record_command(const struct record_options *options, struct warnings *warnings,
                    struct record_outcome *ret, struct error *err)
{
    struct run run = {.options = options, .warnings = warnings};
    *ret = (struct record_outcome){0};
    if (!recording_file_create(&run.file, options->path, err))
        return false;
    struct runtime_setup *setup = NULL;
    if (!options->skips_runtime_setup) {
        setup = runtime_setup_create(options->environment, warnings);
        runtime_setup_fit_command(setup, options->argv[0]);
    }
    bool ok = launch_and_record(
        &run, setup ? runtime_setup_environment(setup) : options->environment, err);
    event_log_free(&run.log);
    runtime_setup_destroy(setup);
    recording_file_close(&run.file);
    *ret = (struct record_outcome){run.launch.exit_status, run.launch.fatal_signal, run.has_file};
    return ok;
}
