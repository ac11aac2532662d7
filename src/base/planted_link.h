// In a folder such as /tmp, anyone can leave a link that leads another user's output elsewhere.
#pragma once

#include "base/error.h"

// False if the way to `path` takes a link in such a folder that is neither ours nor that of the
// folder's owner. The kernel's own rule, fs.protected_symlinks, may be off.
bool refuse_planted_links(const char *path, struct error *err);
