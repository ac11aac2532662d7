// Turns any input into a complete recording.
#pragma once

#include "profile/replay.h"

// `fd` is an empty regular file. Stack copies are unwound, and left out.
bool pack_recording(const struct replay *replay, int fd, const char *path, struct error *err);
