// Records a sampler into a file: `live`, its rounds and the recording sink, put together.
#pragma once

#include "live/rounds.h"
#include "store/recording_sink.h"

struct recorder {
    struct live *live;
    struct live_sink *sink;
    struct rounds *rounds; // NULL unless it is recording
};

struct recorder_options {
    struct live_options live;
    struct rounds_options rounds;
    struct recording_target target; // if it cannot be written later on, sampling stops
};

bool recorder_start(struct recorder *recorder, struct recorder_options options, struct error *err);
// Stops sampling and completes the file.
bool recorder_finish(struct recorder *recorder, struct error *err);
