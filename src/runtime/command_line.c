// Inputs give the line with its words joined by blanks, so a "word" here may be a piece of an
// argument. Whatever is in doubt is left out.
#include "runtime/command_line.h"

#include "base/memory.h"
#include "base/text.h"
#include "runtime/runtimes.h"

#include <fnmatch.h>

// Interpreters that have no descriptor.
static const struct script_syntax others[] = {
    {.programs = "perl*",
     .scripts = "*.pl",
     .with_value = "-[Ir]",
     .with_code = "-*([a-z])[eE]|-[eE]*"},
    {.programs = "sh|bash|dash|zsh", .scripts = "*.sh", .with_code = "-*([a-z])c*([a-z])"},
};

// An option that is missing here only has its value taken for the program.
#define PERF_OPTIONS_WITH_VALUE                                                                    \
    "-*([abdgiNnPqRsTvW])[cCDeFfGjkmoprtu]|--@(count|cpu|delay|event|freq|cgroup|branch-filter|"   \
    "clockid|mmap-pages|output|pid|realtime|tid|uid|affinity|call-graph|control|filter|max-size|"  \
    "mmap-flush|proc-map-timeout|synth|vmlinux|duration|app)"

// `patterns` are extended globs, separated by '|'; or NULL.
static bool matches(const char *patterns, const char *word)
{
    AUTO_FREE char *any = patterns ? xasprintf("@(%s)", patterns) : NULL;
    return any && fnmatch(any, word, FNM_EXTMATCH) == 0;
}

// `words` end with NULL.
static char **skip_options(char **words, const char *with_value, const char *with_code)
{
    while (*words && **words == '-' && (*words)[1] && !matches(with_code, *words))
        words += 1 + (words[1] && matches(with_value, *words));
    return words;
}

static char **skip_perf(char **words)
{
    if (!matches("perf|perf[-_][0-9]*|simpleperf", path_basename(*words)) || !words[1] ||
        !text_equal(words[1], "record"))
        return words;
    char **command = skip_options(words + 2, PERF_OPTIONS_WITH_VALUE, NULL);
    return *command ? command : words;
}

static bool is_plain_path(const char *word)
{
    return *word != '-' && !strpbrk(word, "=:?'\"(;");
}

const struct runtime *runtime_of_program(const char *program)
{
    for (runtime_list row = runtimes; *row; row++)
        if (matches((*row)->command.programs, program))
            return *row;
    return runtime_of_binary(runtimes, program);
}

static const struct script_syntax *syntax_of(const char *program)
{
    const struct runtime *runtime = runtime_of_program(program);
    if (runtime && matches(runtime->command.programs, program))
        return &runtime->command;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (matches(others[i].programs, program))
            return &others[i];
    return NULL;
}

const char *script_of_command(char **words)
{
    const struct script_syntax *known = syntax_of(path_basename(*words));
    if (!known)
        return NULL;
    char **first = words + 1 + (words[1] && matches(known->skipped, words[1]));
    const char *word = *skip_options(first, known->with_value, known->with_code);
    return word && is_plain_path(word) && matches(known->scripts, word) ? word : NULL;
}

// `record -p` and `record -a` store what they sampled in place of a command.
static bool describes_target(const char *line)
{
    enum { MAX_THREAD_NAME = 15 };
    for (const char *rest = line, *mark; (mark = strstr(rest, " (pid ")); rest += strlen("), ")) {
        if (mark - rest > MAX_THREAD_NAME)
            return false;
        rest = mark + strlen(" (pid ");
        rest += strspn(rest, "0123456789");
        if (!starts_with(rest, "), "))
            return text_equal(rest, ")");
    }
    return text_equal(line, "the whole machine");
}

char *program_and_script(const char *command_line)
{
    enum { MAX_WORDS = 256, MAX_WORD_BYTES = 1024 }; // extended globs are slow on long text
    if (describes_target(command_line))
        return xstrdup(command_line);
    AUTO_FREE char *copy = xstrdup(command_line);
    char *words[MAX_WORDS + 1] = {0}, *rest;
    for (size_t i = 0; i < MAX_WORDS && (words[i] = strtok_r(i ? NULL : copy, " \t\n", &rest)); i++)
        if (strlen(words[i]) > MAX_WORD_BYTES)
            memcpy(words[i] + MAX_WORD_BYTES - 1, "=", sizeof "="); // so it is no script
    if (!*words)
        return xstrdup("");
    char **command = skip_perf(words);
    const char *script = script_of_command(command);
    return script ? xasprintf("%s %s", *command, script) : xstrdup(*command);
}
