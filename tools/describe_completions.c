// Completions for bash, zsh and fish. Operands and values without choices complete as files.
#include "describe.h"

static void for_each_option(FILE *out, const struct command *command,
                            void (*put)(FILE *out, const struct command *command,
                                        const struct option_spec *spec))
{
    static const struct option_spec help[] = {{"help", 'h', NULL, "show the help"}, {0}};
    const struct option_spec *lists[] = {command->options, command->shared_options, help};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct option_spec *spec = lists[i]; spec && spec->name; spec++)
            put(out, command, spec);
}

static void put_bash_option(FILE *out, const struct command *command,
                            const struct option_spec *spec)
{
    (void)command;
    fprintf(out, " --%s", spec->name);
}

static void put_bash_choices(FILE *out, const struct command *command,
                             const struct option_spec *spec)
{
    if (!spec->choices)
        return;
    fprintf(out, "        %s/--%s", command->name, spec->name);
    if (spec->letter)
        fprintf(out, " | %s/-%c", command->name, spec->letter);
    fprintf(out, ") words='%s' ;;\n", spec->choices);
}

void write_bash_completion(FILE *out, const struct command_list *commands)
{
    fputs(
        "_jitsight() {\n"
        "    local word=${COMP_WORDS[COMP_CWORD]} words= i\n"
        "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
        "        if [[ ${COMP_WORDS[i]} == -- ]]; then\n"
        "            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
        "            return 0\n"
        "        fi\n"
        "    done\n"
        "    if ((COMP_CWORD == 1)); then\n        words='--help --version",
        out);
    for (size_t i = 0; i < commands->count; i++)
        fprintf(out, " %s", commands->items[i]->name);
    fputs("'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n", out);
    for (size_t i = 0; i < commands->count; i++) {
        fprintf(out, "        %s) words='", commands->items[i]->name);
        for_each_option(out, commands->items[i], put_bash_option);
        fputs("' ;;\n", out);
    }
    fputs(
        "        esac\n    else\n        case ${COMP_WORDS[1]}/${COMP_WORDS[COMP_CWORD - 1]} in\n",
        out);
    for (size_t i = 0; i < commands->count; i++)
        for_each_option(out, commands->items[i], put_bash_choices);
    fputs("        esac\n    fi\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "}\ncomplete -o default -F _jitsight jitsight\n",
          out);
}

#define ZSH_SPECIAL "\"`$\\[]:"

static void put_zsh_option(FILE *out, const struct command *command, const struct option_spec *spec)
{
    (void)command;
    if (spec->letter)
        fprintf(out, " \\\n        '*'{-%c%s,--%s%s}\"[", spec->letter, spec->value ? "+" : "",
                spec->name, spec->value ? "=" : "");
    else
        fprintf(out, " \\\n        \"*--%s%s[", spec->name, spec->value ? "=" : "");
    put_escaped(out, spec->help, ZSH_SPECIAL);
    if (spec->choices)
        fprintf(out, "]:value:(%s)\"", spec->choices);
    else
        fputs(spec->value ? "]:value:_files\"" : "]\"", out);
}

void write_zsh_completion(FILE *out, const struct command_list *commands)
{
    fputs("#compdef jitsight\nif ((CURRENT == 2)); then\n    local -a names=(\n", out);
    for (size_t i = 0; i < commands->count; i++) {
        fprintf(out, "        \"%s:", commands->items[i]->name);
        put_escaped(out, commands->items[i]->summary, ZSH_SPECIAL);
        fputs("\"\n", out);
    }
    fputs("    )\n    _describe command names\n    return\nfi\nshift words\n((CURRENT--))\ncase "
          "$words[1] in\n",
          out);
    for (size_t i = 0; i < commands->count; i++) {
        fprintf(out, "%s)\n    _arguments -S", commands->items[i]->name);
        for_each_option(out, commands->items[i], put_zsh_option);
        fprintf(out, " \\\n        '%s' ;;\n",
                commands->items[i]->runs_program ? "*::command:_normal" : "*:file:_files");
    }
    fputs("esac\n", out);
}

static void put_fish_description(FILE *out, const char *text)
{
    fputs(" -d '", out);
    put_escaped(out, text, "'\\");
    fputs("'\n", out);
}

static void put_fish_option(FILE *out, const struct command *command,
                            const struct option_spec *spec)
{
    fprintf(out, "complete -c jitsight -n '__fish_seen_subcommand_from %s' -l %s%s", command->name,
            spec->name, spec->value ? " -r" : "");
    if (spec->letter)
        fprintf(out, " -s %c", spec->letter);
    if (spec->choices)
        fprintf(out, " -f -a '%s'", spec->choices);
    put_fish_description(out, spec->help);
}

void write_fish_completion(FILE *out, const struct command_list *commands)
{
    for (size_t i = 0; i < commands->count; i++) {
        fprintf(out, "complete -c jitsight -f -n __fish_use_subcommand -a %s",
                commands->items[i]->name);
        put_fish_description(out, commands->items[i]->summary);
        for_each_option(out, commands->items[i], put_fish_option);
    }
}
