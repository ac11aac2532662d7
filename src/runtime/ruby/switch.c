#include "preload/preload.h"

#include <stdatomic.h>

static _Atomic bool is_notice_due;

// YJIT prints its map's usual path on the program's standard output, once.
static bool discards_output(const void *bytes, size_t size)
{
    static const char notice[] = "YJIT perf map: /tmp/perf-";
    return is_notice_due && size >= sizeof notice &&
           memcmp(bytes, notice, sizeof notice - 1) == 0 && atomic_exchange(&is_notice_due, false);
}

// Whether RUBYOPT or one of the options before the script holds this text.
static bool has_option(const char *text)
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

static bool has_any_option(const char *const *texts)
{
    for (; *texts; texts++)
        if (has_option(*texts))
            return true;
    return false;
}

// --yjit-perf alone would turn YJIT on, and so change what is being measured. With --yjit-disable
// it waits for the program's own RubyVM::YJIT.enable.
static const char *answer(const void *asker, const char *value)
{
    static const char *const against[] = {
        "--zjit",       "--rjit",      "--mjit",      "disable-yjit",
        "disable=yjit", "disable-jit", "disable=jit", "disable-all",
        "disable=all",  "rubyopt",     NULL};
    static const char *const in_favour[] = {"--yjit", "--jit", "enable-yjit", "enable=yjit", NULL};
    if (has_option("--yjit-perf"))
        return NULL;
    if (has_any_option(against) || user_setting("RUBY_ZJIT_ENABLE") ||
        !object_holds_text(asker, "YJIT perf map")) {
        leave_note("off-ruby-no-yjit", "");
        return NULL;
    }
    const char *variable = user_setting("RUBY_YJIT_ENABLE");
    bool is_on = has_any_option(in_favour) || (variable && *variable && strchr("1ty", *variable));
    // The recorder advises --yjit where a "ruby" folder stays empty.
    if (!divert_files(is_on ? "yjit" : "ruby", DIVERT_MAP))
        return NULL;
    is_notice_due = true;
    return join_options(is_on ? "--yjit-perf" : "--yjit-perf --yjit-disable", ' ', value);
}

struct runtime_switch ruby_switch = {
    .programs = {"ruby"},
    .questions = {{.variable = "RUBYOPT", .answer = answer}},
    .symbol = "ruby_api_version",
    .discards_output = discards_output,
};
