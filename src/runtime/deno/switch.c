#include "preload/preload.h"

#include <fnmatch.h>

static bool is_on;

static bool has_flag(const char *value, const char *text)
{
    for (char *const *argument = process.arguments + 1; *argument; argument++)
        if (starts_with(*argument, "--v8-flags") && strstr(*argument, text))
            return true;
    return value && strstr(value, text);
}

// A program from `deno compile` asks too, but only `deno` has a cache that tells its true lines.
static const char *answer(const void *asker, const char *value)
{
    (void)asker;
    if (strcmp(base_name(process.arguments[0]), "deno") != 0)
        return NULL;
    // V8 refuses to start with our flags and the first two. The others write files of the user's.
    static const char *const obstacles[] = {"jitless", "lite", "prof", "--log"};
    for (size_t i = 0; i < COUNT_OF(obstacles); i++)
        if (has_flag(value, obstacles[i]))
            return NULL;
    is_on = divert_files("deno", DIVERT_DUMP);
    return is_on ? join_options("--perf-prof,--interpreted-frames-native-stack", ',', value) : NULL;
}

static bool discards_file(const char *path, int flags)
{
    return is_on && (flags & O_CREAT) && fnmatch("isolate-0x*-v8.log", path, FNM_PATHNAME) == 0;
}

struct runtime_switch deno_switch = {
    .programs = {"deno"},
    .questions = {{.variable = "DENO_V8_FLAGS", .answer = answer}},
    .discards_file = discards_file,
};
