// Makes runtimes name their code: through a command's environment, or by attaching.
#pragma once

#include "base/error.h"
#include "live/own_files.h"
#include "space/runtime.h"

struct runtime_setup;

// Replaces `*environment` by the one to run the command in, which belongs to the setup. `command`
// is looked up in PATH. Never fails: what cannot be set up is left off, with a warning.
struct runtime_setup *runtime_setup_create(const char *command, char *const **environment,
                                           struct warnings *warnings);
// Has runtimes switched on even if they have a reader, as where reading is forbidden. Accepts NULL.
void runtime_setup_forgo_readers(struct runtime_setup *setup);
// A setup for processes that already run. When it returns, their code has been listed.
struct runtime_setup *runtime_setup_attach(const uint32_t *pids, size_t count,
                                           struct hook_inviter hooks, struct warnings *warnings);

// These accept NULL.

// Ending them warns of runtimes that were left off, and removes all that the setup caused.
struct own_files runtime_setup_files(struct runtime_setup *setup);
void runtime_setup_leave(struct runtime_setup *setup); // Undoes the attaching.
void runtime_setup_destroy(struct runtime_setup *setup);
