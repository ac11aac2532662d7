#include "cli/commands.h"

#include "base/buffer.h"

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

static int by_rank(const void *left, const void *right)
{
    return (*(const struct command *const *)left)->rank -
           (*(const struct command *const *)right)->rank;
}

struct command_list list_commands(void)
{
    struct command_list list = {{
#define COMMAND(name) &command_##name,
#include "commands.inc" // NOLINT(readability-duplicate-include)
    }};
    while (list.count < MAX_COMMANDS && list.items[list.count])
        list.count++;
    vec_sort(&list, by_rank);
    return list;
}

void print_main_help(FILE *out, const struct command_list *commands)
{
    fputs("jitsight: a sampling profiler for programs on a JIT or an interpreter\n\n"
          "Usage: jitsight COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < commands->count; i++)
        fprintf(out, "  %-11s%s\n", commands->items[i]->name, commands->items[i]->summary);
    fputs("\nExamples:\n"
          "  jitsight record -- node app.js    profile a program into jitsight.data\n"
          "  jitsight report                   see where its time went\n"
          "  jitsight report perf.data --tree  read a recording made by perf\n\n"
          "`jitsight COMMAND --help` tells more, and `jitsight --version` the version.\n",
          out);
}

static void print_options(FILE *out, const char *heading, const struct option_spec *specs)
{
    if (!specs)
        return;
    fprintf(out, "\n%s:\n", heading);
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        CLEANUP(buffer_free) struct buffer form = {0};
        if (spec->letter)
            buffer_format(&form, "-%c, ", spec->letter);
        buffer_format(&form, "--%s %s", spec->name, spec->value ? spec->value : "");
        fprintf(out, "  %-26s %s\n", buffer_text(&form), spec->help);
    }
}

void print_command_help(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: jitsight %s [OPTIONS] %s\n\n%s\n", command->name, command->operands,
            command->description);
    print_options(out, "Options", command->options);
    print_options(out, "Reading the profile", command->shared_options);
    fputs("\nExamples:\n", out);
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(out, "  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}
