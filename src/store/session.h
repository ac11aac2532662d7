// Turns live records into a recording: keeps the address spaces up to date, unwinds each sample
// while its code is still there, and writes only call chains. One thread at a time.
#pragma once

#include "space/space.h"
#include "store/recorder.h"

struct session;

// Borrows the options.
struct session *session_create(const struct recorder_options *options, struct error *err);
void session_destroy(struct session *session); // Accepts NULL.

// Valid until a rotation.
struct space *session_space(struct session *session);

// For what was there before the sampler: the change's strings must outlive the session.
void session_apply(struct session *session, const struct space_event *change);
// Reads what runtimes have written. Call it before each round of records.
void session_begin_round(struct session *session);
// Records come in order of time.
void session_take(struct session *session, const struct perf_record *record);
void session_take_sample(struct session *session, struct sample_event sample);
// Now and then makes the file complete up to here, or begins the next. False once the file cannot
// be written.
bool session_end_round(struct session *session, uint64_t time_ns, struct error *err);
// `lost_in_all` may be more than the records have told.
bool session_finish(struct session *session, uint64_t time_ns, uint64_t lost_in_all,
                    struct error *err);
