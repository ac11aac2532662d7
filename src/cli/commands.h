// All subcommands.
#pragma once

#include "cli/command.h"

enum { MAX_COMMANDS = 32 };

struct command_list {
    const struct command *items[MAX_COMMANDS]; // in the order of the help
    size_t count;
};

struct command_list list_commands(void);
