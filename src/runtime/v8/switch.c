// A Node that is read from outside gets no flag, since any makes V8 reject its code caches. Any
// other gets them straight in V8: in NODE_OPTIONS they would make `new Worker` throw, and would
// displace the NODE_OPTIONS of an --env-file. The user's flags are applied later, and so win.
#include "preload/preload.h"

#include <fnmatch.h>

// The reader has never met a real Node on another processor.
#ifdef __x86_64__
enum { READER_IS_PROVEN = true };
#else
enum { READER_IS_PROVEN = false };
#endif

static const char *const options_with_a_value[] = {
    // clang-format off
    "-r", "--require", "--import", "-e", "--eval", "-p", "--print", "-pe", "-C", "--conditions",
    "--loader", "--experimental-loader", "--input-type", "--title", "--inspect-port",
    "--disable-warning", "--env-file", "--env-file-if-exists", "--experimental-config-file",
    "--snapshot-blob", "--watch-path", "--test-reporter", "--unhandled-rejections"
    // clang-format on
};

static bool takes_a_value(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(options_with_a_value); i++)
        if (strcmp(option, options_with_a_value[i]) == 0)
            return true;
    return false;
}

// V8 takes "_" for "-". A flag that ends in "=" must end there or have a value.
static bool is_flag(const char *word, const char *flag)
{
    for (; *flag && *flag != '='; flag++, word++)
        if (*word != *flag && !(*word == '_' && *flag == '-'))
            return false;
    return !*flag || strchr("= \"", *word);
}

static bool file_has_flag(const char *path, const char *flag)
{
    char text[64];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(flag, "="), flag);
    return path && file_holds_text(path, "NODE_OPTIONS") && file_holds_text(path, text);
}

// Whether the user gave Node itself, and not the script, a flag that starts so.
static bool has_flag(const char *flag)
{
    for (const char *word = user_setting("NODE_OPTIONS"); word; word = strchr(word, ' ')) {
        word += strspn(word, " \"");
        if (is_flag(word, flag))
            return true;
    }
    for (char *const *argument = process.arguments + 1; *argument; argument++) {
        const char *option = *argument, *equals = strchr(option, '=');
        if (option[0] != '-' || strcmp(option, "--") == 0)
            break;
        if (is_flag(option, flag) || (starts_with(option, "--env-file") &&
                                      file_has_flag(equals ? equals + 1 : argument[1], flag)))
            return true;
        if (takes_a_value(option) && argument[1] && argument[1][0] != '-')
            argument++;
    }
    return false;
}

static bool is_log_ours;

static bool user_wants_dump(void)
{
    return has_flag("--perf-prof=") || has_flag("--perf-prof-unwinding-info");
}

static bool divert(void)
{
    bool wants_dump = user_wants_dump();
    bool wants_log = wants_dump || has_flag("--perf-basic-prof") || has_flag("--prof=") ||
                     has_flag("--prof-cpp") || has_flag("--log") || has_flag("--ll-prof");
    bool is_on = divert_files("node", UNBUFFER_DUMP | (wants_dump ? 0 : DIVERT_DUMP));
    is_log_ours = is_on && !wants_log;
    return is_on;
}

static bool discards_file(const char *path, int flags)
{
    return is_log_ours && (flags & O_CREAT) &&
           fnmatch("isolate-0x*-v8.log", path, FNM_PATHNAME) == 0;
}

static const char *answer(const void *asker, const char *value)
{
    (void)value;
    if (READER_IS_PROVEN && is_read_from_outside()) {
        if (user_wants_dump())
            divert_files("node", UNBUFFER_DUMP);
        return NULL;
    }
    void (*set_flags)(const char *) = symbol_near(asker, "_ZN2v82V818SetFlagsFromStringEPKc");
    const bool *has_started = symbol_near(asker, "_ZN4node11per_process14v8_initializedE");
    if (!set_flags || !has_started || *has_started) // V8 dies if its flags change once it runs.
        leave_note("off-node-unknown", "");
    else if (has_flag("--jitless") || has_flag("--lite-mode"))
        leave_note("off-node-jitless", "");
    else if (has_flag("--snapshot-blob") || has_flag("--build-snapshot"))
        leave_note("off-node-snapshot", ""); // A snapshot loads only under the flags that made it.
    else if (divert())
        set_flags("--perf-prof --interpreted-frames-native-stack");
    return NULL;
}

struct runtime_switch node_switch = {
    .programs = {"node", "nodejs"},
    .questions = {{.variable = "NODE_OPTIONS", .answer = answer}},
    .symbol = "node_module_register",
    .discards_file = discards_file,
};
