#pragma once

#include "cli/command.h"

#include <stdio.h>

// `commands` are in the order to list them in.
void print_main_help(FILE *out, const struct command *const *commands, size_t count);
void print_command_help(FILE *out, const struct command *command);
