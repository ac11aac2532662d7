// Adds up profiles from many runs or machines in one complete recording.
//
// Their clocks have nothing in common, so the inputs are laid one after another in time; the files
// of one rotation keep their own times. A process or thread keeps its id unless another run has it.
#pragma once

#include "profile/replay.h"

// The inputs are regular files, and `options` tells where to find what they need. `fd` is an empty
// regular file. Only one input is open at a time.
bool merge_recordings(const char *const *inputs, size_t input_count, struct replay_options options,
                      int fd, const char *path, struct warnings *warnings, struct error *err);
