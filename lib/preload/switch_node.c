// Node. The flags go straight to V8: in NODE_OPTIONS they would make `new Worker` throw, and would
// displace the NODE_OPTIONS of an --env-file. The user's flags are applied later, and so win.
#include "preload/preload.h"

static const char *const options_with_a_value[] = {
    "-r",
    "--require",
    "--import",
    "-e",
    "--eval",
    "-p",
    "--print",
    "-pe",
    "-C",
    "--conditions",
    "--loader",
    "--experimental-loader",
    "--input-type",
    "--title",
    "--inspect-port",
    "--disable-warning",
    "--env-file",
    "--env-file-if-exists",
    "--experimental-config-file",
    "--snapshot-blob",
    "--watch-path",
    "--test-reporter",
    "--unhandled-rejections",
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

static enum diverted_files files_of_ours(void)
{
    bool wants_dump = has_flag("--perf-prof=") || has_flag("--perf-prof-unwinding-info");
    bool wants_log = wants_dump || has_flag("--perf-basic-prof") || has_flag("--prof=") ||
                     has_flag("--prof-cpp") || has_flag("--log") || has_flag("--ll-prof");
    return UNBUFFER_DUMP | (wants_dump ? 0 : DIVERT_DUMP) | (wants_log ? 0 : DISCARD_LOG);
}

const char *answer_node(const void *asker, const char *value)
{
    (void)value;
    void (*set_flags)(const char *) = symbol_near(asker, "_ZN2v82V818SetFlagsFromStringEPKc");
    const bool *has_started = symbol_near(asker, "_ZN4node11per_process14v8_initializedE");
    if (!set_flags || !has_started || *has_started) // V8 dies if its flags change once it runs.
        leave_note(NOTE_NODE_UNKNOWN, "");
    else if (has_flag("--jitless") || has_flag("--lite-mode"))
        leave_note(NOTE_NODE_JITLESS, "");
    else if (has_flag("--snapshot-blob") || has_flag("--build-snapshot"))
        leave_note(NOTE_NODE_SNAPSHOT, ""); // A snapshot loads only under the flags that made it.
    else if (divert_files("node", files_of_ours()))
        set_flags("--perf-prof --interpreted-frames-native-stack");
    return NULL;
}
