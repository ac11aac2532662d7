// A recording of the calling process. One thread uses it, and is left out of it.
#pragma once

#include "format/recording/file.h"
#include "store/recorder.h"

#include <jitsight/sampler.h>

// The first three are set by the caller; the rest starts as zeros.
struct self_recording {
    struct sampler_options options;
    enum jitsight_sampler_method method; // once it has started, the one that is used
    struct warnings *warnings;

    uint32_t pid;
    struct sampler_target target;
    char *path;
    struct recording_file file;
    struct event_log log;
    struct sampler *sampler;
    struct recorder recorder;
    struct id_map is_ours; // by thread; the draining thread's
};

// Each leaves nothing to free but a recording that has started.
bool self_recording_start(struct self_recording *recording, const char *path, struct error *err);
bool self_recording_finish(struct self_recording *recording, struct error *err);
