// Makes the runtimes inside a command name their code, through the environment alone.
#pragma once

#include "base/error.h"

struct runtime_setup;

// Never fails: what cannot be set up is left off, with a warning that says why.
struct runtime_setup *runtime_setup_create(char *const *environment, struct warnings *warnings);
// Call it before the command starts: a program of another libc or ELF class must go without our
// library. `command` is looked up in PATH.
void runtime_setup_fit_command(struct runtime_setup *setup, const char *command);
// The environment to run the command in. It belongs to the setup.
char *const *runtime_setup_environment(const struct runtime_setup *setup);
// Whether the file at this path, as a process of the command sees it, exists only because of us.
bool runtime_setup_caused(const struct runtime_setup *setup, const char *path);
// Removes such a file, and the folders around it that this leaves empty.
void runtime_setup_remove(struct runtime_setup *setup, const char *path);
// Warns of the runtimes whose switches were left off, and removes their files, which tells those
// that still run to stop writing. Both accept NULL.
void runtime_setup_end(struct runtime_setup *setup);
void runtime_setup_destroy(struct runtime_setup *setup);
