// CPython, Ruby, Erlang and Julia.
#include "preload/preload.h"

#include <sys/mman.h>

enum { PYTHON_WITH_MAP = 0x030c0000, PYTHON_WITH_DUMP = 0x030d0000 };

static unsigned long python_version(const void *asker)
{
    const unsigned long *version = symbol_near(asker, "Py_Version"); // from 3.11
    return version ? *version : 0;
}

// Whether Python itself has one of these one-letter options, with a value that starts so.
static bool has_python_option(const char *letters, const char *value_prefix)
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

void note_unswitchable_python(void)
{
    if (!starts_with(base_name(process.arguments[0]), "python") || !symbol_near(NULL, "Py_Main"))
        return;
    if (python_version(NULL) < PYTHON_WITH_MAP)
        leave_note(NOTE_PYTHON_OLD, "");
    else if (has_python_option("IE", "") && !has_python_option("X", "perf"))
        leave_note(NOTE_PYTHON_ISOLATED, "");
}

static const char *switch_python_on(enum diverted_files files)
{
    if (user_setting("PYTHONPERFSUPPORT") || user_setting("PYTHON_PERF_JIT_SUPPORT") ||
        has_python_option("X", "perf"))
        return NULL;
    const char *jit = user_setting("PYTHON_JIT");
    if (jit && *jit && *jit != '0') { // The trampolines would turn it off.
        leave_note(NOTE_PYTHON_JIT, "");
        return NULL;
    }
    return divert_files("python", files) ? "1" : NULL;
}

const char *answer_python_map(const void *asker, const char *value)
{
    (void)value;
    return python_version(asker) < PYTHON_WITH_DUMP ? switch_python_on(DIVERT_MAP) : NULL;
}

const char *answer_python_dump(const void *asker, const char *value)
{
    (void)asker, (void)value;
    return switch_python_on(DIVERT_DUMP | UNBUFFER_DUMP);
}

// Whether RUBYOPT or one of the options before the script holds this text.
static bool has_ruby_option(const char *text)
{
    const char *variable = user_setting("RUBYOPT");
    if (variable && strstr(variable, text))
        return true;
    for (char *const *argument = process.arguments + 1; *argument && **argument == '-';
         argument++) {
        if (strstr(*argument, text))
            return true;
        if (argument[1] && strlen(*argument) == 2 && strchr("eIrCE", (*argument)[1]))
            argument++; // its value
    }
    return false;
}

static bool has_any_ruby_option(const char *const *texts)
{
    for (; *texts; texts++)
        if (has_ruby_option(*texts))
            return true;
    return false;
}

// --yjit-perf alone would turn YJIT on, and so change what is being measured. With --yjit-disable
// it waits for the program's own RubyVM::YJIT.enable.
const char *answer_ruby(const void *asker, const char *value)
{
    static const char *const against[] = {
        "--zjit",       "--rjit",      "--mjit",      "disable-yjit",
        "disable=yjit", "disable-jit", "disable=jit", "disable-all",
        "disable=all",  "rubyopt",     NULL};
    static const char *const in_favour[] = {"--yjit", "--jit", "enable-yjit", "enable=yjit", NULL};
    if (has_ruby_option("--yjit-perf"))
        return NULL;
    if (has_any_ruby_option(against) || user_setting("RUBY_ZJIT_ENABLE") ||
        !object_holds_text(asker, "YJIT perf map")) {
        leave_note(NOTE_RUBY_NO_YJIT, "");
        return NULL;
    }
    const char *variable = user_setting("RUBY_YJIT_ENABLE");
    bool is_on =
        has_any_ruby_option(in_favour) || (variable && *variable && strchr("1ty", *variable));
    // The recorder advises --yjit where a "ruby" folder stays empty.
    if (!divert_files(is_on ? "yjit" : "ruby", DIVERT_MAP | DISCARD_NOTICE))
        return NULL;
    return join_options(is_on ? "--yjit-perf" : "--yjit-perf --yjit-disable", ' ', value);
}

// The switch makes Erlang need such memory, which systemd's MemoryDenyWriteExecute forbids.
static bool may_write_and_execute(void)
{
    void *page =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return page != MAP_FAILED && munmap(page, 1) == 0;
}

// The emulator's own command line is where all of erl's sources of flags have come together.
bool wants_erlang_switch(const char *path, char *const *arguments)
{
    if (!starts_with(base_name(path), "beam.") || !arguments || !arguments[0])
        return false;
    for (; *arguments; arguments++)
        if (starts_with(*arguments, "-JPperf"))
            return false;
    // Only an emulator that parses the flag has this message; any other would refuse to start.
    if (!file_holds_text(path, "bad +JPperf support flag"))
        leave_note(NOTE_ERLANG_NO_JIT, "");
    else if (!may_write_and_execute())
        leave_note(NOTE_ERLANG_PROTECTED, "");
    else
        return !is_recording_over();
    return false;
}

static const char *julia_folder;

const char *answer_julia(const void *asker, const char *value)
{
    (void)asker;
    julia_folder = value ? NULL : make_folder("julia");
    return julia_folder ? "1" : NULL;
}

const char *answer_julia_folder(const void *asker, const char *value)
{
    (void)asker, (void)value;
    return julia_folder;
}
