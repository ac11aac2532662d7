#include "preload/preload.h"

static const char *folder;

static const char *answer(const void *asker, const char *value)
{
    (void)asker;
    folder = value ? NULL : make_folder("julia");
    return folder ? "1" : NULL;
}

static const char *answer_folder(const void *asker, const char *value)
{
    (void)asker, (void)value;
    return folder;
}

struct runtime_switch julia_switch = {
    .programs = {"julia"},
    .questions = {{.variable = "ENABLE_JITPROFILING", .answer = answer},
                  {.variable = "JITDUMPDIR", .answer = answer_folder}},
    .symbol = "jl_ver_major",
};
