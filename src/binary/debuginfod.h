// Downloads through libdebuginfod, which is loaded only if DEBUGINFOD_URLS names a server.
#pragma once

#include "event/machine.h"

enum debuginfod_part { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_INFO };

// The file's path in the client's cache, or NULL. The caller frees it.
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part);
