// Downloads through libdebuginfod, which is loaded only if DEBUGINFOD_URLS names a server. That
// library takes its settings from the environment, so ours too are those of the whole process.
#pragma once

#include "base/error.h"
#include "event/machine.h"

enum debuginfod_part { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_INFO };

struct download_progress {
    const char *path;            // of the binary that the file is for
    uint64_t bytes, total_bytes; // 0 while no server has answered; the total may stay unknown
};

// No server is asked before this is called, which must be while no other thread reads the
// environment. `show` is called now and then during long waits, by one thread at a time.
void debuginfod_enable(void (*show)(const struct download_progress *));

enum debuginfod_state { DEBUGINFOD_UNSET, DEBUGINFOD_POSTPONED, DEBUGINFOD_ENABLED };

// Whether the user has named servers, and whether this process asks them.
enum debuginfod_state debuginfod_state(void);

// The file's path in the client's cache, or NULL. The caller frees it. A server that times out is
// warned of, and not asked again.
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part, const char *path,
                       struct warnings *warnings);
