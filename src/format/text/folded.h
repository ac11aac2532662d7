// Folded stacks: a line is "root;caller;leaf COUNT".
#pragma once

#include "format/source.h"

extern const struct source_format folded_format;
