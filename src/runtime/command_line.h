// A command line may hold passwords, so what is made to be passed on holds only its start.
#pragma once

struct runtime;

// By the base name of a command's program. NULL if it is no runtime's.
const struct runtime *runtime_of_program(const char *program);

// The word that names an interpreter's script, or NULL. `words` end with NULL, and are not empty.
const char *script_of_command(char **words);

// The program and, for an interpreter, its script. Of perf's own line, those of the command that it
// ran. The caller frees it.
char *program_and_script(const char *command_line);
