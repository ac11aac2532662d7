#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/record_options.h"
#include "cli/record_push.h"
#include "cli/record_summary.h"
#include "format/recording/file.h"
#include "launch/hook_support.h"
#include "sampler/perf/access.h"

#include <unistd.h>

// The command may run for hours yet, so a failure is told at once.
static void tell_failure(const struct error *failure)
{
    if (!failure)
        return;
    AUTO_FREE char *text = xasprintf("%s; the command runs on unrecorded", failure->text);
    print_error(text);
}

static void tell_early_end(const struct error *failure)
{
    if (failure)
        tell_failure(failure);
    else
        print_error("the time is up and the recording is complete; the command runs on");
}

// Whether the failure is a denial of perf events, and other options than --sampler ruled out the
// timer.
static bool options_rule_out_fallback(struct call *call, const struct record_options *options)
{
    int refusal = perf_access_error();
    return refusal && call->err.os_errno == refusal && options->choice == SAMPLER_PERF &&
           !option_given(call, "sampler");
}

static void warn_if_moved_aside(struct call *call, const char *path, const struct stat *file)
{
    AUTO_FREE char *now = recording_file_find(path, file);
    if (now && !text_equal(now, path))
        warn_of(&call->warnings, "a later file has taken the name %s, so this one is %s", path,
                now);
}

static bool run(struct call *call)
{
    CLEANUP(record_call_free) struct record_call record;
    if (!record_call_read(&record, call))
        return false;
    CLEANUP(record_push_free) struct record_push push;
    if (!record_push_open(&push, call, &record.options))
        return false;
    const struct record_options *options = &record.options;
    bool has_hooks =
        check_hook_support(options->sampler.hooked_events, &options->target,
                           options->argv ? options->argv[0] : NULL, &call->warnings, &call->err);
    print_warnings(&call->warnings);
    if (!has_hooks)
        return false;
    bool is_quiet = option_given(call, "quiet");
    record.options.on_early_end = is_quiet ? tell_failure : tell_early_end;
    if (!is_quiet && !record.options.argv && !record.options.duration_ns && isatty(STDERR_FILENO))
        print_error("recording until Ctrl-C");
    struct record_outcome outcome;
    bool ok = record_command(&record.options, &call->warnings, &outcome, &call->err);
    ok = record_push_finish(&push, is_quiet, ok ? &call->err : NULL) && ok;
    if (push.push && !option_given(call, "output"))
        outcome.has_file = false;
    call->exit_status = outcome.exit_status;
    call->fatal_signal = outcome.fatal_signal;
    if (outcome.has_file && !outcome.last_path)
        warn_if_moved_aside(call, record.options.path, &outcome.file);
    if (ok && !is_quiet && outcome.has_file)
        print_record_summary(&record.options, &outcome, &call->warnings);
    if (!ok && outcome.has_file)
        error_set(&call->err, call->err.kind,
                  "%s; the recording stopped there, and what it holds can be read", call->err.text);
    if (!ok && options_rule_out_fallback(call, &record.options))
        error_set(&call->err, call->err.kind,
                  "%s. Without perf events, a plain `jitsight record -- COMMAND` still works",
                  call->err.text);
    free(outcome.last_path);
    return ok;
}

const struct command command_record = {
    .name = "record",
    .rank = 10,
    .summary = "profile a command, running processes or the machine",
    .operands = "[--] [COMMAND [ARGUMENT...]]",
    .description =
        "Runs the command and samples it, with all its threads and children. Runtimes inside\n"
        "are told to name their code. The command's streams, signals and exit status pass\n"
        "through, and Ctrl-C leaves a whole recording. An earlier one becomes FILE.old.\n"
        "With -p or -a it samples what runs already, until Ctrl-C, -d or the command's end.",
    .examples = "jitsight record -- node app.js\n"
                "jitsight record -F 4000 -o build.data -- npm run build\n"
                "jitsight record -p 812 -d 30s --off-cpu\n"
                "jitsight record -e cycles:pp,page-faults -- java -jar app.jar\n"
                "jitsight record -e cpu-clock,alloc,lock -- python3 app.py\n"
                "jitsight record --rotate 1m --keep 60 -- node server.js\n"
                "jitsight record -a --push https://store.example/ingest --label service=shop",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "FILE", "where to write (default: " DEFAULT_RECORDING ")"},
            {"pid", 'p', "PID,...", "sample these running processes and their children"},
            {"all-cpus", 'a', NULL, "sample the whole machine"},
            {"cgroup", 0, "PATH", "as -a, but only this cgroup: one container or service"},
            {"duration", 'd', "TIME", "end the recording, but not the command, after this time"},
            {"event", 'e', "EVENT,...",
             "alloc, lock, or perf's names, with :u, :k or :p (default: cycles, else cpu-clock)",
             "cycles instructions cache-misses branch-misses cpu-clock task-clock page-faults "
             "context-switches alloc lock"},
            {"freq", 'F', "HZ",
             "samples for each second of CPU time (default: 999; 19 with --push)"},
            {"count", 'c', "N", "sample every Nth event instead"},
            {"branch-any", 'b', NULL, "take branch stacks, where the processor records them"},
            {"off-cpu", 0, NULL, "add the time that threads spend blocked"},
            {"stacks", 0, "METHOD", "auto, fp (frame pointers), dwarf (unwinding only) or none",
             "auto fp dwarf none"},
            {"stack-size", 0, "BYTES",
             "how much stack to copy for unwinding, up to 63K (default: 48K)"},
            {"sampler", 0, "KIND", "auto, perf, or timer (for where perf_event_open is denied)",
             "auto perf timer"},
            {"crashes", 0, NULL, "keep the stack of each process that dies by a signal"},
            {"rotate", 0, "TIME", "begin a new file this often: FILE.000001, FILE.000002, ..."},
            {"keep", 0, "N", "with --rotate, delete all but this run's newest N files"},
            {"push", 0, "URL", "send each interval of --rotate (default: 10s) to a profile store"},
            {"label", 0, "KEY=VALUE", "with --push, a label for all samples; may be repeated"},
            {"push-headers", 0, "FILE", "credentials for the store, as lines of `Name: value`"},
            {"push-ca", 0, "FILE", "trust these certificates in place of the system's"},
            {"spool", 0, "FOLDER",
             "where unsent intervals wait (default: ~/.local/state/jitsight)"},
            {"spool-size", 0, "BYTES", "how much may wait there (default: 64M)"},
            {"no-runtime-setup", 0, NULL,
             "leave runtimes alone: set no switch, and read no memory"},
            {"quiet", 'q', NULL, "print no summary"},
            {0},
        },
    .runs_program = true,
    .run = run,
};
