#include "preload/preload.h"

enum { PYTHON_WITH_MAP = 0x030c0000, PYTHON_WITH_DUMP = 0x030d0000 };

static unsigned long python_version(const void *asker)
{
    const unsigned long *version = symbol_near(asker, "Py_Version"); // from 3.11
    return version ? *version : 0;
}

// Whether Python itself has one of these one-letter options, with a value that starts so.
static bool has_option(const char *letters, const char *value_prefix)
{
    for (char *const *argument = process.arguments + 1; *argument && **argument == '-';
         argument++) {
        if ((*argument)[1] == '-')
            continue;
        const char *letter = *argument + 1, *with_value = strpbrk(letter, "cmWX");
        const char *value = !with_value ? NULL : with_value[1] ? with_value + 1 : *++argument;
        for (; *letter && letter != with_value; letter++)
            if (strchr(letters, *letter))
                return true;
        if (!with_value)
            continue;
        if (!value || strchr("cm", *with_value))
            break;
        if (strchr(letters, *with_value) && starts_with(value, value_prefix))
            return true;
    }
    return false;
}

static void note_unswitchable(void)
{
    if (!starts_with(base_name(process.arguments[0]), "python") || !symbol_near(NULL, "Py_Main"))
        return;
    if (python_version(NULL) < PYTHON_WITH_MAP)
        leave_note("off-python-old", "");
    else if (has_option("IE", "") && !has_option("X", "perf"))
        leave_note("off-python-isolated", "");
}

static const char *switch_on(enum diverted_files files)
{
    if (user_setting("PYTHONPERFSUPPORT") || user_setting("PYTHON_PERF_JIT_SUPPORT") ||
        has_option("X", "perf"))
        return NULL;
    const char *jit = user_setting("PYTHON_JIT");
    if (jit && *jit && *jit != '0') { // The trampolines would turn it off.
        leave_note("off-python-jit", "");
        return NULL;
    }
    return divert_files("python", files) ? "1" : NULL;
}

static const char *answer_map(const void *asker, const char *value)
{
    (void)value;
    return python_version(asker) < PYTHON_WITH_DUMP ? switch_on(DIVERT_MAP) : NULL;
}

static const char *answer_dump(const void *asker, const char *value)
{
    (void)asker, (void)value;
    return switch_on(DIVERT_DUMP | UNBUFFER_DUMP);
}

struct runtime_switch cpython_switch = {
    .programs = {"python"},
    .questions = {{.variable = "PYTHONPERFSUPPORT", .answer = answer_map},
                  {.variable = "PYTHON_PERF_JIT_SUPPORT", .answer = answer_dump}},
    .symbol = "Py_Version",
    .repeats_to_all = true,
    .start = note_unswitchable,
};
