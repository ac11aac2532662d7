// Ways to describe the commands, all made from the tables that `--help` is made from.
#pragma once

#include "cli/commands.h"

#include <stdio.h>

void write_main_man_page(FILE *out, const struct command_list *commands);
void write_man_page(FILE *out, const struct command *command);
void write_markdown(FILE *out, const struct command_list *commands);

void write_bash_completion(FILE *out, const struct command_list *commands);
void write_zsh_completion(FILE *out, const struct command_list *commands);
void write_fish_completion(FILE *out, const struct command_list *commands);

// Writes `text` with a backslash before each of the `special` characters.
void put_escaped(FILE *out, const char *text, const char *special);
