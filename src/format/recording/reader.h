// Reads our own parts of a recording into the event log.
#pragma once

#include "format/recording/code.h"

struct recording_reader {
    // Set by the caller; the rest starts as zeros.
    struct event_log *log;
    const char *name;

    uint64_t version;
    bool has_end;
    bool has_skipped_part;   // of a version that is not known
    struct buffer continued; // the earlier pieces of a long part
    struct stored_code_reader code;
};

// Whether this record says that the next one is compressed and holds only samples.
bool recording_announces_samples(struct cursor body);
// Takes the body of a record of our type. False if it is ours and damaged.
bool recording_read(struct recording_reader *reader, struct cursor body);
// Releases the reader. False if the recording is of a later format.
bool recording_reader_finish(struct recording_reader *reader, struct warnings *warnings,
                             struct error *err);
