// Which runtimes have the events that hooks sample.
#pragma once

#include "base/error.h"
#include "sampler/sampler.h"

// Warns of each of the events that the target's runtimes lack, as far as those are known before the
// start. Fails if no running process has any. `program` is the command's, or NULL.
bool check_hook_support(unsigned events, const struct sampler_target *target, const char *program,
                        struct warnings *warnings, struct error *err);
