// The sink that writes a recording, or one after another.
#pragma once

#include "live/live.h"
#include "store/rotation.h"

// All is borrowed.
struct recording_target {
    int fd; // an empty regular file
    const char *path;
    struct rotation *rotation; // whose current file that is; or NULL
};

// Makes itself the sink of `live`, which must outlive it.
struct live_sink *recording_sink_create(struct live *live, struct recording_target target,
                                        struct error *err);
void recording_sink_destroy(struct live_sink *sink); // Accepts NULL.
