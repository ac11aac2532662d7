#include "cli/input.h"

#include "base/text.h"
#include "binary/debuginfod.h"
#include "cli/console.h"
#include "format/recording/file.h"

#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

const struct option_spec profile_options[] = {
    {"pid", 0, "PID,...", "only these processes"},
    {"thread", 0, "TID|NAME,...", "only these threads; main is each process's main one"},
    {"time", 0, "FROM,TO", "only this time: seconds from the start, or percentages"},
    {"event", 0, "NAME|all", "which event (default: the first with samples)"},
    {"live", 0, NULL, "only what `record -e alloc` found still alive at the end"},
    {"focus", 0, "REGEX", "only samples with a matching function or path on their stack"},
    {"marker", 0, "NAME", "only samples inside the marked spans of this name"},
    {"activity", 0, "NAME,...",
     "only program, runtime, gc, compiler, loading, native, kernel or blocked",
     "program runtime gc compiler loading native kernel blocked"},
    {"no-native", 0, NULL, "count the runtime and native code in the function that called them"},
    {"no-inline", 0, NULL, "count inlined functions in their callers"},
    FILE_FINDING_OPTIONS,
    {0},
};

#define ROTATED_FILES DEFAULT_RECORDING ".0*"

static bool has_rotated_files(void)
{
    glob_t found;
    if (glob(ROTATED_FILES, GLOB_NOSORT, NULL, &found) != 0)
        return false;
    globfree(&found);
    return true;
}

const char *input_path(struct call *call)
{
    if (call->operands.count)
        return call->operands.items[0];
    if (access(DEFAULT_RECORDING, F_OK) == 0)
        return DEFAULT_RECORDING;
    if (access("perf.data", F_OK) == 0)
        return "perf.data";
    error_set(&call->err, ERR_ABSENT, "no " DEFAULT_RECORDING " or perf.data here; %s",
              has_rotated_files() ? "name one of the rotated files, or add them up with `jitsight "
                                    "merge " ROTATED_FILES " -o " DEFAULT_RECORDING "`"
                                  : "name a file, or make one with `jitsight record -- COMMAND`");
    return NULL;
}

bool spares_input(struct call *call, const char *output, const char *input)
{
    struct stat written, read;
    if (!output || !input || stat(output, &written) != 0 || !S_ISREG(written.st_mode) ||
        (text_equal(input, "-") ? fstat(STDIN_FILENO, &read) : stat(input, &read)) != 0)
        return true;
    return written.st_dev != read.st_dev || written.st_ino != read.st_ino ||
           fail(&call->err, ERR_USAGE, "%s is an input; choose another name for -o", output);
}

bool earlier_file_spares_input(struct call *call, const char *output, const char *input)
{
    AUTO_FREE char *target = realpath(output, NULL);
    AUTO_FREE char *earlier = target ? xasprintf("%s" EARLIER_SUFFIX, target) : NULL;
    return spares_input(call, earlier, input);
}

static void show_download(const struct download_progress *progress)
{
    struct terminal terminal = error_terminal();
    if (isatty(STDERR_FILENO)) // The count of seconds may be on this line.
        fputs("\r\033[K", stderr);
    terminal_print(&terminal, STYLE_PLAIN,
                   "jitsight: asking debuginfod about %s: ", path_basename(progress->path));
    terminal_print(&terminal, STYLE_PLAIN, "%s",
                   progress->bytes ? size_text(progress->bytes).text : "no answer yet");
    if (progress->bytes && progress->total_bytes)
        terminal_print(&terminal, STYLE_PLAIN, " of %s", size_text(progress->total_bytes).text);
    terminal_end_line(&terminal);
}

bool input_options(struct call *call, const char *path, struct replay_options *ret)
{
    // Only a command that reads a profile may wait for the network. A recording never does.
    debuginfod_enable(show_download);
    call->jit_paths.count = 0;
    vec_each (option, &call->options)
        if (text_equal(option->spec->name, "jit"))
            vec_push(&call->jit_paths, option->value);
    *ret = (struct replay_options){.path = path,
                                   .jit_paths = call->jit_paths.items,
                                   .jit_path_count = call->jit_paths.count,
                                   .symfs = option_text(call, "symfs")};
    const char *clock = option_text(call, "jit-clock");
    if (clock && !clock_statement_parse(clock, &ret->jit_clock))
        return fail(&call->err, ERR_USAGE,
                    "--jit-clock takes monotonic, tsc, qpc, qpc:HZ, mach or ns, not '%s'", clock);
    struct stat status;
    if (ret->symfs && stat(ret->symfs, &status) != 0)
        return fail_os(&call->err, "--symfs %s", ret->symfs);
    return path != NULL;
}

struct profile *load_profile(struct call *call, const char *path, struct profile_options needs)
{
    if (!input_options(call, path, &needs.input))
        return NULL;
    const char *sources = option_text(call, "source");
    if (sources && access(sources, F_OK) != 0)
        warn_of(&call->warnings, "--source %s: there is no such folder", sources);
    bool is_live = option_given(call, "live");
    if (is_live && option_given(call, "event")) {
        error_set(&call->err, ERR_USAGE, "--live and --event do not go together");
        return NULL;
    }
    needs.hides_inlines |= option_given(call, "no-inline");
    needs.filter = (struct filter){.event = is_live ? LIVE_EVENT : option_text(call, "event"),
                                   .pids = option_text(call, "pid"),
                                   .threads = option_text(call, "thread"),
                                   .time = option_text(call, "time"),
                                   .marker = option_text(call, "marker"),
                                   .focus = option_text(call, "focus"),
                                   .activities = option_text(call, "activity"),
                                   .keeps_other_events = needs.filter.keeps_other_events,
                                   .hides_native = needs.filter.hides_native ||
                                                   option_given(call, "no-native")};
    struct progress *progress = progress_start("Reading the profile");
    struct profile *profile = profile_load(&needs, &call->warnings, &call->err);
    progress_stop(progress);
    return profile;
}

// line = start "-" end " " permissions " " offset " " device " " inode " " path
static void explain_if_in_mapping(char *line, uintptr_t address)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    char *path = strchr(rest, '/');
    if (address < start || address >= end || !path)
        return;
    path[strcspn(path, "\n")] = '\0';
    print_error(xasprintf("%s: offset 0x%" PRIx64
                          ": the file was cut short, or its disk failed, while it was being read",
                          path,
                          (uint64_t)strtoull(strchr(rest + 1, ' '), NULL, 16) + address - start));
    _exit(EXIT_FAULT);
}

// The signal comes from reading a file's bytes, never from inside malloc, so stdio is safe here.
static void on_bus_error(int number, siginfo_t *signal, void *context)
{
    (void)context;
    FILE *maps = signal->si_code == BUS_ADRERR ? fopen("/proc/self/maps", "re") : NULL;
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;)
        explain_if_in_mapping(line, (uintptr_t)signal->si_addr);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

void explain_lost_input(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
}
