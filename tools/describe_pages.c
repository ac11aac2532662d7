// Man pages and Markdown.
#include "describe.h"

#include "cli/input.h"

// A line that starts with a dot or a quote would be a request.
static void put_roff(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

// Indented lines are a table, which must not be filled.
static void put_man_description(FILE *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        AUTO_FREE char *line = xasprintf("%.*s", (int)length, text);
        fputs(*line == ' ' ? ".nf\n" : "", out);
        put_roff(out, line);
        fputs(*line == ' ' ? ".fi\n" : "", out);
        text += length + (text[length] == '\n');
    }
}

static void put_man_options(FILE *out, const char *heading, const struct option_spec *specs)
{
    if (specs)
        fprintf(out, ".SH %s\n", heading);
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        fputs(".TP\n", out);
        if (spec->letter)
            fprintf(out, "\\fB\\-%c\\fR, ", spec->letter);
        fputs("\\fB\\-\\-", out);
        put_escaped(out, spec->name, "-");
        fprintf(out, "\\fR \\fI%s\\fR\n", spec->value ? spec->value : "");
        put_roff(out, spec->help);
    }
}

void write_man_page(FILE *out, const struct command *command)
{
    fprintf(out, ".TH jitsight-%s 1 \"\" \"jitsight " JITSIGHT_VERSION "\"\n", command->name);
    fprintf(out, ".SH NAME\njitsight\\-%s \\- %s\n", command->name, command->summary);
    fprintf(out, ".SH SYNOPSIS\n.B jitsight %s\n[OPTIONS]\n", command->name);
    put_roff(out, command->operands);
    fputs(".SH DESCRIPTION\n", out);
    put_man_description(out, command->description);
    put_man_options(out, "OPTIONS", command->options);
    put_man_options(out, "READING THE PROFILE", command->shared_options);
    fputs(".SH EXAMPLES\n.nf\n", out);
    put_roff(out, command->examples);
    fputs(".fi\n.SH SEE ALSO\n.BR jitsight (1)\n", out);
}

void write_main_man_page(FILE *out, const struct command_list *commands)
{
    fputs(".TH jitsight 1 \"\" \"jitsight " JITSIGHT_VERSION "\"\n"
          ".SH NAME\njitsight \\- a sampling profiler for programs on a JIT or an interpreter\n"
          ".SH SYNOPSIS\n.B jitsight\nCOMMAND [OPTIONS]\n.SH COMMANDS\n",
          out);
    for (size_t i = 0; i < commands->count; i++) {
        fprintf(out, ".TP\n.BR jitsight\\-%s (1)\n", commands->items[i]->name);
        put_roff(out, commands->items[i]->summary);
    }
    fputs(".SH EXIT STATUS\n0, 1 for a failure, or 2 for a wrong call. A command that runs a "
          "program passes on\n"
          "its status, dies by the signal that killed it, or gives 127 if it was not found.\n"
          ".SH ENVIRONMENT\n"
          ".TP\n.B DEBUGINFOD_URLS\nservers to ask for missing debug files\n"
          ".TP\n.B JITSIGHT_THREADS\nhow many threads read a profile\n"
          ".TP\n.BR NO_COLOR \", \" PAGER\nhow results are shown on a terminal\n"
          ".SH SEE ALSO\nThe manual in\n.IR share/doc/jitsight ,\nunder the prefix of this "
          "installation.\n",
          out);
}

static void put_markdown_options(FILE *out, const struct option_spec *specs)
{
    if (specs)
        fputs("\n| option | meaning |\n|---|---|\n", out);
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        fputs("| ", out);
        if (spec->letter)
            fprintf(out, "`-%c`, ", spec->letter);
        fprintf(out, "`--%s%s", spec->name, spec->value ? " " : "");
        put_escaped(out, spec->value ? spec->value : "", "|");
        fputs("` | ", out);
        put_escaped(out, spec->help, "|");
        fputs(" |\n", out);
    }
}

// The examples are left to the help and the man pages, since the manual has its own.
void write_markdown(FILE *out, const struct command_list *commands)
{
    fputs("# Commands\n\n<!-- Made from the program's own help by `make docs`. -->\n\n"
          "Each command's `--help` and man page add examples. FILTERS stands for the options for\n"
          "[reading a profile](#reading-a-profile).\n",
          out);
    for (size_t i = 0; i < commands->count; i++) {
        const struct command *command = commands->items[i];
        bool has_filters = command->shared_options == profile_options;
        fprintf(out, "\n## %s\n\n`jitsight %s [OPTIONS]%s%s%s`\n\n%s\n", command->name,
                command->name, has_filters ? " [FILTERS]" : "", *command->operands ? " " : "",
                command->operands, command->description);
        put_markdown_options(out, command->options);
        if (!has_filters)
            put_markdown_options(out, command->shared_options);
    }
    fputs("\n## Reading a profile\n", out);
    put_markdown_options(out, profile_options);
}
