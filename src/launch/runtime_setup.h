// Makes runtimes name their code: through a command's environment, or by attaching.
#pragma once

#include "base/error.h"
#include "live/own_files.h"

struct runtime_setup;

// Never fails: what cannot be set up is left off, with a warning that says why.
struct runtime_setup *runtime_setup_create(char *const *environment, struct warnings *warnings);
// Call it before the command starts: a program of another libc or ELF class must go without our
// library. `command` is looked up in PATH.
void runtime_setup_fit_command(struct runtime_setup *setup, const char *command);
// The environment to run the command in. It belongs to the setup.
char *const *runtime_setup_environment(const struct runtime_setup *setup);
// A setup for processes that already run. When it returns, their code has been listed.
struct runtime_setup *runtime_setup_attach(const uint32_t *pids, size_t count,
                                           struct warnings *warnings);

// These accept NULL.

// Ending them warns of runtimes that were left off, and removes all that the setup caused.
struct own_files runtime_setup_files(struct runtime_setup *setup);
void runtime_setup_leave(struct runtime_setup *setup); // Undoes the attaching.
void runtime_setup_destroy(struct runtime_setup *setup);
