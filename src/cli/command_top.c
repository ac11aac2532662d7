#include "cli/console.h"
#include "cli/input.h"
#include "cli/record_options.h"
#include "top/history.h"
#include "top/top.h"

#include <fcntl.h>
#include <unistd.h>

enum { DEFAULT_WINDOW_SECONDS = 5, DEFAULT_ROWS = 20 };

static void tell_early_end(const struct error *failure)
{
    AUTO_FREE char *text =
        xasprintf("%s; the command runs on", failure ? failure->text : "top has ended");
    print_error(text);
}

static bool read_view(struct call *call, struct top_options *ret)
{
    uint64_t window_ns = DEFAULT_WINDOW_SECONDS * NS_PER_SECOND;
    if (!option_duration(call, "window", &window_ns) ||
        !option_limit(call, "limit", DEFAULT_ROWS, 0, &ret->most_rows))
        return false;
    if (window_ns % NS_PER_SECOND || window_ns > HISTORY_SECONDS * NS_PER_SECOND)
        return fail(&call->err, ERR_USAGE, "--window takes whole seconds from 1 to %d, not '%s'",
                    HISTORY_SECONDS, option_text(call, "window"));
    ret->window_seconds = (size_t)(window_ns / NS_PER_SECOND);
    ret->shows_native = option_given(call, "native");
    return true;
}

static bool run(struct call *call)
{
    if (!call->operands.count && !option_given(call, "pid") && !option_given(call, "all-cpus") &&
        !option_given(call, "cgroup"))
        return fail(&call->err, ERR_USAGE,
                    "nothing to show: give -p PID, or -a, or a command, as in "
                    "`jitsight top -- node app.js`");
    CLEANUP(record_call_free) struct record_call record;
    struct top_options options = {0};
    if (!record_call_read(&record, call) || !read_view(call, &options))
        return false;
    options.record = record.options;
    options.record.on_early_end = tell_early_end;
    // The standard streams are left to the command.
    FILE *out = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return fail_os(&call->err, "cannot write to standard output");
    AUTO_CLOSE int keyboard_fd =
        isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    options.terminal = terminal_of(out);
    options.keyboard_fd = keyboard_fd;
    struct record_outcome outcome;
    bool ok = top_run(&options, &call->warnings, &outcome, &call->err);
    call->exit_status = outcome.exit_status;
    call->fatal_signal = outcome.fatal_signal;
    fclose(out);
    return ok;
}

const struct command command_top = {
    .name = "top",
    .rank = 15,
    .summary = "show where the time goes, live",
    .operands = "[--] [COMMAND [ARGUMENT...]]",
    .description =
        "Shows the report's first screen for the last few seconds, anew each second, and writes\n"
        "no file. Keys: the arrows and Enter open a function's lines and callers, t chooses a\n"
        "thread, n switches to native frames, p pauses, s saves the last minute, q quits.\n"
        "Into a pipe it prints a table each second.",
    .examples = "jitsight top -p 812\n"
                "jitsight top -- node app.js\n"
                "jitsight top -p 812 -d 10s --window 1 > tables.txt",
    .options =
        (const struct option_spec[]){
            {"pid", 'p', "PID,...", "show these running processes and their children"},
            {"all-cpus", 'a', NULL, "show the whole machine"},
            {"cgroup", 0, "PATH", "as -a, but only this cgroup: one container or service"},
            {"duration", 'd', "TIME", "end after this time; a command runs on"},
            {"window", 0, "TIME", "how far back the table reaches, up to 60s (default: 5s)"},
            {"native", 0, NULL, "begin with all functions, the runtime's and native ones too"},
            {"limit", 0, "N", "at most N rows in a printed table; 0 is all (default: 20)"},
            {"output", 'o', "FILE", "where the key s saves (default: " DEFAULT_RECORDING ")"},
            {"freq", 'F', "HZ", "samples for each second of CPU time (default: 999)"},
            {"off-cpu", 0, NULL, "add the time that threads spend blocked"},
            {"no-runtime-setup", 0, NULL,
             "leave runtimes alone: set no switch, and read no memory"},
            {0},
        },
    .runs_program = true,
    .run = run,
};
