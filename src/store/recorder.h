// Records a sampler into a file, on threads of its own.
#pragma once

#include "live/own_files.h"
#include "sampler/sampler.h"

struct recorder;
struct rotation;

// All is borrowed. From `target` on, each may be zero.
struct recorder_options {
    struct sampler *sampler;
    // Holds the event types and the description of the machine, and in `changes` what was there
    // before the sampler. It is the recorder's to use until that is finished.
    struct event_log *log;
    int fd; // an empty regular file; if it cannot be written later on, sampling stops
    const char *path;
    struct warnings *warnings;

    const struct sampler_target *target; // those that run already are listed once sampling is on
    uint64_t duration_ns;
    struct rotation *rotation; // whose current file is `fd`
    struct own_files own_files;
    // Called on another thread if the recording ends before `recorder_finish`. `failure` is NULL if
    // its time was up.
    void (*on_early_end)(const struct error *failure);
};

struct recorder *recorder_start(const struct recorder_options *options, struct error *err);
// Any thread may call these two. The marker is copied; after the end it is dropped.
void recorder_add_marker(struct recorder *recorder, const struct marker_event *marker);
bool recorder_has_ended(const struct recorder *recorder);
// Stops sampling, completes the file, and frees the recorder.
bool recorder_finish(struct recorder *recorder, struct error *err);
