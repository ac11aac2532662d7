// Writes a recording: a perf.data that also holds all that is needed to name its samples.
// Any thread may write. The first failure sticks: nothing more is written, what was flushed stays
// readable, and `recording_flush` and `recording_finish` report it.
#pragma once

#include "event/sample.h"
#include "format/recording/code.h"

struct recording_writer;

// Borrows `fd`, an empty regular file, and `path`. Of `log` it takes the event types and the
// description of the machine, which must not change before the writer is destroyed.
struct recording_writer *recording_writer_create(int fd, const char *path,
                                                 const struct event_log *log);
void recording_writer_destroy(struct recording_writer *writer); // Accepts NULL.

void recording_write_change(struct recording_writer *writer, const struct space_event *change);
// Only its call chain and branches are kept, never registers or stack bytes.
void recording_write_sample(struct recording_writer *writer, const struct sample_event *sample);
void recording_write_losses(struct recording_writer *writer, uint64_t time_ns, uint64_t lost,
                            uint64_t throttles);
// `details` is NULL for an unload.
void recording_write_code(struct recording_writer *writer, const struct stored_code_event *code,
                          const struct code_details *details);
void recording_write_symbols(struct recording_writer *writer, struct stored_symbols stored_symbols);
void recording_write_markers(struct recording_writer *writer, const struct marker_event *markers,
                             size_t count);
void recording_write_named_frames(struct recording_writer *writer, const struct named_frame *frames,
                                  size_t count);
// Those of the log's from the `first` on.
void recording_write_object_types(struct recording_writer *writer, const struct event_log *log,
                                  size_t first);
void recording_write_clock_pair(struct recording_writer *writer, struct clock_pair pair);
void recording_write_script(struct recording_writer *writer, const struct process_script *script);
void recording_write_note(struct recording_writer *writer, const char *note);

// Makes all that was written readable, should the writer be killed. `ends_round` promises perf that
// later samples and changes are no older than those before the previous such flush.
bool recording_flush(struct recording_writer *writer, bool ends_round, struct error *err);
bool recording_finish(struct recording_writer *writer, struct error *err);
