// Records a sampler into a file, on threads of its own.
#pragma once

#include "record/sampler.h"

struct recorder;

// Borrows all. `log` holds the event types and the description of the machine, and in `changes`
// what was there before the sampler; it is the recorder's to use until that is finished. `fd` is an
// empty regular file. If it cannot be written later on, sampling stops, and the finish says why.
struct recorder *recorder_start(struct sampler *sampler, struct event_log *log, int fd,
                                const char *path, struct warnings *warnings, struct error *err);
// Stops sampling, completes the file, and frees the recorder.
bool recorder_finish(struct recorder *recorder, struct error *err);
