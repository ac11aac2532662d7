#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/file_kinds.h"
#include "output/viewer/viewer.h"
#include "profile/filter/program_frames.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PAGE "jitsight.html"

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

// In a session of its own and off our streams, since a browser outlives us.
static bool start_detached(char *program, char *argument)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int status = posix_spawnp(NULL, program, &actions, &attributes,
                              (char *[]){program, argument, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return status == 0;
}

// The path is absolute, so no program takes it for an option.
static bool open_in_browser(char *path)
{
    if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return false;
    char *programs[] = {getenv("BROWSER"), "xdg-open", "firefox", "chromium", "google-chrome"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (programs[i] && start_detached(programs[i], path))
            return true;
    return false;
}

static bool announce(struct call *call, const char *page, size_t source_files)
{
    struct terminal errors = error_terminal();
    struct stat status;
    AUTO_FREE char *path = text_equal(page, "-") ? NULL : realpath(page, NULL);
    if (source_files)
        terminal_line(&errors, STYLE_DIM,
                      "The page holds source text from %s file%s; --no-source leaves it out.",
                      with_commas(source_files).text, source_files == 1 ? "" : "s");
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    if (!option_given(call, "no-open") && open_in_browser(path))
        terminal_line(&errors, STYLE_DIM, "Opening it in your browser.");
    struct result_stream result;
    result_open_file(&result, call, NULL, NULL);
    terminal_line(&result.terminal, STYLE_PLAIN, "%s", path);
    return result_close(&result, call);
}

static bool run(struct call *call)
{
    const char *path = input_path(call), *base_path = option_text(call, "base");
    const char *page = option_given(call, "output") ? option_text(call, "output") : DEFAULT_PAGE;
    if (!spares_input(call, page, path) || !spares_input(call, page, base_path))
        return false;
    AUTO_PROFILE struct profile *profile = load_profile(call, path, VIEWER_PROFILE_NEEDS);
    AUTO_PROFILE struct profile *base =
        profile && base_path ? load_profile(call, base_path, VIEWER_BASE_NEEDS) : NULL;
    struct result_stream result;
    if (!profile || (base_path && !base) || !result_open_file(&result, call, page, &page_kind))
        return false;
    bool omits_native = option_given(call, "no-native");
    if (profile->has_runtime && !omits_native) {
        keep_program_frames(profile);
        if (base)
            keep_program_frames(base);
    }
    CLEANUP(redaction_free) struct redaction redaction = redaction_of(call);
    redact_profile(&redaction, profile);
    if (base)
        redact_profile(&redaction, base);
    struct viewer_options options = {.base = base,
                                     .omits_native = omits_native,
                                     .omits_source = redaction.omits_source,
                                     .source_root = option_text(call, "source"),
                                     .warnings = &call->warnings};
    struct progress *progress = progress_start("Writing the page");
    size_t source_files = write_viewer(result.terminal.out, profile, &options);
    progress_stop(progress);
    return result_close(&result, call) && announce(call, page, source_files);
}

const struct command command_view = {
    .name = "view",
    .rank = 25,
    .summary = "explore the profile in a browser",
    .operands = "[FILE]",
    .description =
        "Writes one HTML page with a timeline, a flame graph, functions, source, assembly\n"
        "and a heatmap. It works offline and can be attached to a bug report. Prints its\n"
        "path, and opens it where there is a browser and a display.",
    .examples = "jitsight view\n"
                "jitsight view perf.data -o bug-1234.html --no-source\n"
                "jitsight view after.data --base before.data",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "PAGE",
             "where to write; - is standard output (default: " DEFAULT_PAGE ")"},
            {"base", 0, "FILE", "colour the flame graph by the change since this profile"},
            REDACTION_OPTIONS,
            {"source", 0, "DIR", "look for source files under DIR first"},
            {"no-open", 0, NULL, "do not start a browser"},
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
