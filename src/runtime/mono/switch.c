#include "preload/preload.h"

static const char *answer_options(const void *asker, const char *value)
{
    if ((value && strstr(value, "--jitmap")) || any_argument_holds("--jitmap") ||
        !object_holds_text(asker, "--jitmap") || !divert_files("mono", DIVERT_MAP))
        return NULL;
    return join_options("--jitmap", ' ', value);
}

static const char *answer_debug(const void *asker, const char *value)
{
    const void *runtime = symbol_near(asker, "mono_main");
    return object_holds_text(runtime, "disable_omit_fp")
               ? join_options("disable_omit_fp", ',', value)
               : NULL;
}

struct runtime_switch mono_switch = {
    .programs = {"mono", "mono-sgen"},
    .questions = {{.variable = "MONO_ENV_OPTIONS", .answer = answer_options},
                  {.variable = "MONO_DEBUG", .answer = answer_debug}},
    .symbol = "mono_main",
};
