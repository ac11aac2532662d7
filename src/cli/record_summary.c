#include "cli/record_summary.h"

#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "format/recording/file.h"
#include "output/text/crash.h"
#include "output/text/overview.h"
#include "output/text/report.h"
#include "trace/crash_watch.h"

enum { SUMMARY_ROWS = 5, SUMMARY_NATIVE_ROWS = 3 };

// The path as one word of a shell command.
static void put_shell_word(struct buffer *ret, const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@";
    if (*path == '-')
        buffer_append(ret, "./");
    if (!path[strspn(path, plain)]) {
        buffer_append(ret, path);
        return;
    }
    buffer_u8(ret, '\'');
    for (; *path; path++) {
        if (*path == '\'')
            buffer_append(ret, "'\\'");
        buffer_u8(ret, (uint8_t)*path);
    }
    buffer_u8(ret, '\'');
}

// Ctrl-C needs no telling, and a watched crash has its own report.
static void print_death(const struct terminal *terminal, const struct record_options *options,
                        int signal)
{
    bool is_crash = tells_of_crash(signal);
    if (!signal || signal == SIGINT || (is_crash && options->watches_crashes))
        return;
    terminal_line(terminal, STYLE_RED, "The command was killed by signal %d (%s)%s.", signal,
                  strsignal(signal), is_crash ? "; `record --crashes` shows where" : "");
}

static void print_loss_remedy(const struct terminal *terminal, const struct record_options *options,
                              const struct record_outcome *outcome)
{
    enum stack_method stacks = options->sampler.stacks;
    const char *less_stack = outcome->used_timer ? "a smaller --stack-size or " : "--stacks fp or ";
    bool copies_stack = stacks != STACKS_NONE && (stacks != STACKS_FP || outcome->used_timer);
    terminal_line(
        terminal, STYLE_PLAIN, "Samples came faster than they could be taken; %s%s loses fewer.",
        copies_stack ? less_stack : "", options->sampler.period ? "a higher -c" : "a lower -F");
}

static void print_next_step(const struct terminal *terminal, const char *path)
{
    CLEANUP(buffer_free) struct buffer operand = {0};
    if (!text_equal(path, DEFAULT_RECORDING)) {
        buffer_u8(&operand, ' ');
        put_shell_word(&operand, path);
    }
    terminal_print(terminal, STYLE_PLAIN, "Next: ");
    terminal_line(terminal, STYLE_BOLD, "jitsight report%s", buffer_text(&operand));
}

static const char *advice_without_samples(const struct record_options *options,
                                          const struct record_outcome *outcome)
{
    if (outcome->file_count > 1)
        return "This last file has no samples; look at the earlier ones.";
    if (outcome->exit_status)
        return "The command failed before anything was sampled.";
    if (options->sampler.hooked_events && !options->sampler.event_count)
        return options->sampler.hooked_events >> HOOK_ALLOC & 1
                   ? "Too little was allocated to be sampled; record for longer."
                   : "Nothing waited for a lock for long enough to be sampled.";
    if (outcome->used_timer)
        return "The timer took no sample: the command was too short, or did not load our library.";
    if (options->sampler.event_count)
        return "The events were too rare to be sampled; record for longer, or lower -c.";
    return options->target.kind == TARGET_COMMAND ? "The command used too little CPU time to be "
                                                    "sampled; run it for longer, or raise -F."
                                                  : "Nothing ran for long enough to be sampled; "
                                                    "--off-cpu shows where a process waits.";
}

// Another recorder may move the file aside at any moment, but never back.
static struct profile *load_own_recording(const char *path, const struct stat *file,
                                          char **ret_path, struct warnings *warnings,
                                          struct error *err)
{
    for (*ret_path = recording_file_find(path, file); *ret_path;) {
        struct profile *profile =
            profile_load(&(struct profile_options){.input.path = *ret_path}, warnings, err);
        AUTO_FREE char *now = recording_file_find(path, file);
        if (now && text_equal(now, *ret_path))
            return profile;
        profile_destroy(profile);
        free(*ret_path);
        *ret_path = now ? xstrdup(now) : NULL;
    }
    error_set(err, ERR_ABSENT, "the recording has been moved");
    return NULL;
}

static void print_functions(const struct terminal *terminal, const struct profile *profile)
{
    if (profile->has_runtime)
        print_activities(terminal, profile);
    if (names_program(profile)) {
        CLEANUP(overview_free) struct overview overview;
        overview_init(&overview, profile);
        print_program_report(terminal, &overview.program, SUMMARY_ROWS);
        print_native_rows(terminal, &overview, SUMMARY_NATIVE_ROWS);
    } else {
        CLEANUP(flat_report_free) struct flat_report flat;
        flat_report_init(&flat, profile, DEFAULT_KEYS);
        print_flat_report(terminal, &flat, SUMMARY_ROWS);
    }
}

void print_record_summary(const struct record_options *options,
                          const struct record_outcome *outcome, struct warnings *warnings)
{
    AUTO_FREE char *path = NULL;
    struct error err;
    AUTO_PROFILE struct profile *profile =
        load_own_recording(outcome->last_path ? outcome->last_path : options->path, &outcome->file,
                           &path, warnings, &err);
    print_warnings(warnings);
    if (!profile) {
        print_error(err.text);
        return;
    }
    struct terminal terminal = error_terminal();
    if (outcome->file_count > 1)
        terminal_line(&terminal, STYLE_PLAIN,
                      "jitsight: kept %zu files, which `jitsight merge` adds up; this is the last",
                      outcome->file_count);
    terminal_print(&terminal, STYLE_PLAIN, "jitsight: wrote %s (%s): ", path,
                   size_text((uint64_t)outcome->file.st_size).text);
    print_profile_heading(&terminal, profile);
    if (profile->has_runtime && !terminal.columns)
        terminal.columns = OVERVIEW_COLUMNS;
    print_functions(&terminal, profile);
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    print_quality(&terminal, &quality, NOTABLE_SHARE);
    if (profile->log->lost_samples > profile->sample_count * NOTABLE_SHARE)
        print_loss_remedy(&terminal, options, outcome);
    print_death(&terminal, options, outcome->fatal_signal);
    print_crashes(&terminal, profile->log);
    if (profile->sample_count)
        print_next_step(&terminal, path);
    else
        terminal_line(&terminal, STYLE_PLAIN, "%s", advice_without_samples(options, outcome));
}
