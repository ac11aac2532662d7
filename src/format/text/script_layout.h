// Tells from its first lines whether a file is `perf script` text, and which fields it has.
#pragma once

#include "base/file.h"
#include "format/text/script_header.h"

bool learn_script_layout(const struct mapped_file *file, struct script_layout *ret);

// A thread's name may start with '#' too.
bool is_script_comment(struct piece line);
// A frame that is not indented by a tab, as other tools write them.
bool is_loose_frame(struct piece line);
