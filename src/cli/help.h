#pragma once

#include "cli/commands.h"

#include <stdio.h>

void print_main_help(FILE *out, const struct command_list *commands);
void print_command_help(FILE *out, const struct command *command);
