// Sends each file of a rotating recording to a profile store. A thread of its own reads the file as
// any view would, and spools the request; another sends that. So no store can hold up the recorder.
#pragma once

#include "push/sender.h"
#include "record/record_command.h"

enum { PUSH_RATE_HZ = 19, PUSH_INTERVAL_SECONDS = 10, PUSH_SPOOL_BYTES = 64 << 20 };

// All is borrowed.
struct push_options {
    const char *url;
    const char *ca_file; // or NULL
    struct credentials credentials;
    struct labelling labelling; // the labels alone
    const char *spool_path;
    uint64_t spool_bytes;
    bool keeps_recordings; // they are the user's, and not at `push_recording_path`

    // Both are called on any thread. A push may run for months, so warnings cannot await its end.
    void (*tell)(const char *message);
    void (*show_warnings)(struct warnings *warnings);
    struct warnings *warnings;
};

struct push;

// Leaves no thread running: those start with the recording.
struct push *push_open(const struct push_options *options, struct error *err);
struct record_consumer *push_consumer(struct push *push);
const char *push_store_name(const struct push *push);
const char *push_spool_path(const struct push *push);
const char *push_recording_path(const struct push *push); // for the rotation
// After the recording. Spools its last interval, and sends what it can within a few seconds.
bool push_finish(struct push *push, struct push_counts *ret, struct error *err);
void push_destroy(struct push *push); // Accepts NULL.
