// Folded stacks: a line is "root;caller;leaf COUNT".
#pragma once

#include "format/source.h"

// Starts a comment that tells how much of the numbers one sample makes.
#define FOLDED_WEIGHT_COMMENT "# a sample weighs about "

// For a file that no format takes. If it looks like stacks whose counts are amiss, the number of
// the first such line; else 0.
uint64_t folded_line_without_count(const struct mapped_file *file);
