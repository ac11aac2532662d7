// An input made ready to answer for its samples: the source, its binaries, and its address spaces
// with all the JIT code that could be found.
#pragma once

#include "format/source.h"
#include "space/space.h"

struct replay_options {
    const char *path;             // "-" is standard input
    const char *const *jit_paths; // dumps, maps and marker files, or folders of them
    size_t jit_path_count;
    struct clock_statement jit_clock;
    const char *symfs;   // or NULL
    bool needs_no_names; // so no symbols are loaded ahead
};

struct replay {
    struct source *source;
    struct module_set *modules;
    struct space *space;
    struct warm_up *warm_up;
    struct id_map object_types; // from an id to its place in the log, which has each once
};

// Borrows the options' strings and `warnings`. Nothing is left to close on failure.
bool replay_open(struct replay *replay, const struct replay_options *options,
                 struct warnings *warnings, struct error *err);
void replay_close(struct replay *replay); // Accepts all zeros.
