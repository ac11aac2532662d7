// The input file and the options that all commands that read a profile share.
#pragma once

#include "cli/command.h"
#include "output/redact.h"

#define DEFAULT_RECORDING "jitsight.data"

// Finding the files, filters, and --no-inline.
extern const struct option_spec profile_options[];
// Only the first of those.
#define FILE_FINDING_OPTIONS                                                                       \
    {"jit", 0, "PATH", "a jitdump, perf map or marker file that has moved, or their folder"},      \
        {"jit-clock", 0, "CLOCK", "the clock of such files: monotonic, tsc, qpc[:HZ], mach or ns", \
         "monotonic tsc qpc mach ns"},                                                             \
    {                                                                                              \
        "symfs", 0, "DIR", "look for binaries and debug files under DIR first"                     \
    }

// What a page or an export may give away.
#define REDACTION_OPTIONS                                                                          \
    {.name = "no-source", .help = "leave out source text, that of regular expressions included"},  \
    {                                                                                              \
        .name = "command-line", .help = "keep all arguments, not just the program and its script"  \
    }

static inline struct redaction redaction_of(const struct call *call)
{
    return (struct redaction){.keeps_command_line = option_given(call, "command-line"),
                              .omits_source = option_given(call, "no-source")};
}

// The first operand, else jitsight.data, else perf.data. NULL, with the error set, if there is
// none.
const char *input_path(struct call *call);
// Fails if writing `output` would replace `input`. Either may be NULL.
bool spares_input(struct call *call, const char *output, const char *input);
// The same for the name that an earlier recording at `output` would get.
bool earlier_file_spares_input(struct call *call, const char *output, const char *input);
bool input_options(struct call *call, const char *path, struct replay_options *ret);
// `needs` says what the view needs; the input and the filters come from the call. `path` may be
// NULL, when `input_path` has failed.
struct profile *load_profile(struct call *call, const char *path, struct profile_options needs);
// Inputs are mapped, so one that shrinks or fails while it is read raises SIGBUS. From now on, that
// ends the process with an error that names the file.
void explain_lost_input(void);

static inline void profile_cleanup(struct profile **profile)
{
    profile_destroy(*profile);
}

#define AUTO_PROFILE CLEANUP(profile_cleanup)
