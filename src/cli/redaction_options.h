// The options that say what a page or an export may give away.
#pragma once

#include "cli/command.h"
#include "output/redact.h"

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
