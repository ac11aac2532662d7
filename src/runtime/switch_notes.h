// What the preloaded library left in the scratch folder, put into words.
#pragma once

#include "base/error.h"

// Warns of what one of the notes in preload/protocol.h stands for. Other names are ignored.
void warn_of_note(const char *note, struct warnings *warnings);
// The same for a note that came as a mapping of this path.
void warn_of_mapped_note(const char *path, struct warnings *warnings);
// Warns of every runtime that was left off.
void warn_of_runtimes_left_off(int scratch_fd, struct warnings *warnings);
