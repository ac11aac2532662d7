// Finds the dumps, maps and marker files that belong to another tool's recording.
#pragma once

#include "profile/replay.h"

// Reads them into the source's log. A file is looked for where --jit says, where its mapping says,
// and beside the recording. Fails only for a --jit path that cannot be used.
bool discover_jit_files(struct source *source, const struct replay_options *options,
                        struct error *err);
