// A subcommand: its description, from which the help is made, and the call that the user made.
// Each src/cli/command_NAME.c defines `command_NAME`, and the build lists them.
#pragma once

#include "base/error.h"

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

struct option_spec {
    const char *name;  // NULL ends a list
    char letter;       // or 0
    const char *value; // what the help calls its value; NULL for a switch
    const char *help;
    const char *choices; // for completion, separated by spaces; NULL where files are offered
};

struct call;

struct command {
    const char *name;
    int rank; // its place in the help
    const char *summary;
    const char *operands; // as in the usage line
    const char *description, *examples;
    const struct option_spec *options;
    const struct option_spec *shared_options; // such as `profile_options`; or NULL
    size_t max_operands;
    bool runs_program; // the first operand ends the options

    // False on failure, with the call's error set.
    bool (*run)(struct call *call);
};

struct given_option {
    const struct option_spec *spec;
    const char *value;
};

struct call {
    const struct command *command;
    VEC(struct given_option) options;
    VEC(char *) operands; // followed by NULL
    VEC(const char *) jit_paths;
    struct warnings warnings; // printed when the command ends
    struct error err;
    int exit_status;  // when `run` succeeds, or where a failure has a status of its own
    int fatal_signal; // that ended the user's program, and is to end us too; or 0
};

// `words` are those after the command's name, up to a NULL.
bool call_parse(struct call *call, char **words);
void call_free(struct call *call);

// The last value given, or NULL. A switch that was given has the value "".
const char *option_text(const struct call *call, const char *name);
// These leave `ret` alone if the option was not given, and fail with a message if it is wrong.
bool option_number(struct call *call, const char *name, uint64_t min, uint64_t max, uint64_t *ret);
bool option_percent(struct call *call, const char *name, double *ret_share);
bool option_duration(struct call *call, const char *name, uint64_t *ret_ns);
bool option_size(struct call *call, const char *name, uint64_t min, uint64_t max,
                 uint64_t *ret_bytes);
// `choices` ends with NULL.
bool option_choice(struct call *call, const char *name, const char *const *choices, int *ret_index);
// For an option such as --limit, where 0 is no limit and gives SIZE_MAX.
bool option_limit(struct call *call, const char *name, size_t text_default, size_t json_default,
                  size_t *ret);

static inline bool option_given(const struct call *call, const char *name)
{
    return option_text(call, name) != NULL;
}

#define JSON_OPTION                                                                                \
    {                                                                                              \
        "json", 0, NULL, "print JSON instead of text"                                              \
    }
