// The libraries that jitsight loads into other processes, at a path which those can use.
//
// That is lib/jitsight beside the program or above it. Where it is missing, unreadable to other
// users, under /tmp (which containers hide) or unfit for LD_PRELOAD, the copies inside the program
// are written to a scratch folder.
#pragma once

#include "base/error.h"

struct helper_libraries;

struct helper_libraries *helper_libraries_open(struct error *err); // NULL on failure.
// The path of a library such as "libjitsight-agent.so", valid until the close. NULL if this build
// has none. All are in one folder.
const char *helper_library_path(struct helper_libraries *libraries, const char *name);
bool helper_library_is_built(const char *name);
void helper_libraries_close(struct helper_libraries *libraries); // Removes copies. Accepts NULL.
