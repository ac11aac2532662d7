// The browser hands its --js-flags on to its renderers. Those can write a dump only if the user has
// turned their sandbox off, which we never do.
#include "preload/preload.h"

#include <fnmatch.h>
#include <unistd.h>

#define MARK "JITSIGHT_CHROMIUM" // the browser's --js-flags are ours
#define FLAGS "--js-flags=--perf-prof --interpreted-frames-native-stack"

static bool is_on;

static bool is_chromium(const char *path)
{
    static const char *const programs[] = {"chrome", "chromium", "chrome-headless-shell",
                                           "headless_shell", "msedge"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (strcmp(base_name(path), programs[i]) == 0)
            return true;
    return false;
}

// It heeds only the last --js-flags, so the user's own leave no room for ours.
static bool wants_switch(const char *path, char *const *arguments)
{
    bool is_unsandboxed = false;
    if (!is_chromium(path) || !arguments)
        return false;
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (starts_with(*arguments, "--type=") || starts_with(*arguments, "--js-flags"))
            return false;
        is_unsandboxed |= strcmp(*arguments, "--no-sandbox") == 0;
    }
    return is_unsandboxed && !is_recording_over();
}

// The mark stays in the environment, for the processes from which renderers are forked.
static void start(void)
{
    char path[PATH_MAX];
    ssize_t length = user_setting(MARK) ? readlink("/proc/self/exe", path, sizeof path - 1) : -1;
    if (length < 0)
        return;
    path[length] = '\0';
    is_on = is_chromium(path);
    if (is_on)
        divert_files("chromium", DIVERT_DUMP);
    else
        environment_remove(MARK);
}

static bool discards_file(const char *path, int flags)
{
    return is_on && (flags & O_CREAT) && fnmatch("*v8.log", path, FNM_PATHNAME) == 0;
}

struct runtime_switch chromium_switch = {
    .programs = {"chrome", "chromium"},
    .start = start,
    .discards_file = discards_file,
    .wants_option = wants_switch,
    .option = {FLAGS, FLAGS}, // An option has two words.
    .option_mark = MARK "=1",
};
