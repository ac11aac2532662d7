// All subcommands, and their help.
#pragma once

#include "cli/command.h"

#include <stdio.h>

enum { MAX_COMMANDS = 32 };

struct command_list {
    const struct command *items[MAX_COMMANDS]; // in the order of the help
    size_t count;
};

struct command_list list_commands(void);
void print_main_help(FILE *out, const struct command_list *commands);
void print_command_help(FILE *out, const struct command *command);
