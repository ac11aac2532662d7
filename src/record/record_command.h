// Records a command from its start to its end.
#pragma once

#include "record/sampler.h"

struct record_options {
    const char *path;
    char *const *argv;
    char *const *environment;
    bool skips_runtime_setup;
    struct sampler_options sampler;
};

struct record_outcome {
    int exit_status;  // the command's, as a shell would give it
    int fatal_signal; // that ended it, or 0
    bool has_file;    // that can be read, even after a failure
};

bool record_command(const struct record_options *options, struct warnings *warnings,
                    struct record_outcome *ret, struct error *err);
