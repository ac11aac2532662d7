// Showing an annotated function, which `annotate` and `bytecodes -s` both do.
#pragma once

#include "analysis/annotate/annotate.h"
#include "cli/command.h"

#define ANNOTATION_OPTIONS                                                                         \
    {"all", 0, NULL, "fold nothing: every instruction, line and compilation"},                     \
        {"syntax", 0, "intel|att", "how x86 instructions are written (default: intel)",            \
         "intel att"},                                                                             \
    {                                                                                              \
        "source", 0, "DIR", "look for source files under DIR first"                                \
    }

bool read_annotator_options(struct call *call, struct annotator_options *ret);
// Prints the command's whole result.
bool show_annotation(struct call *call, const struct profile *profile, uint32_t function,
                     struct annotator_options options);
