#include "store/recorder.h"

static void destroy(struct recorder *recorder)
{
    recording_sink_destroy(recorder->sink);
    live_destroy(recorder->live);
    *recorder = (struct recorder){0};
}

bool recorder_start(struct recorder *recorder, struct recorder_options options, struct error *err)
{
    options.live.off_cpu_period_ns = options.rounds.sampler->off_cpu_period_ns;
    *recorder = (struct recorder){.live = live_create(&options.live)};
    recorder->sink = recording_sink_create(recorder->live, options.target, err);
    if (recorder->sink && (recorder->rounds = rounds_start(recorder->live, &options.rounds, err)))
        return true;
    destroy(recorder);
    return false;
}

bool recorder_finish(struct recorder *recorder, struct error *err)
{
    bool ok = rounds_finish(recorder->rounds, err);
    destroy(recorder);
    return ok;
}
