// The user's streams: results on standard output, all else on standard error.
#pragma once

#include "base/output_file.h"
#include "cli/command.h"
#include "output/text/quality.h"

struct terminal terminal_of(FILE *stream);
struct terminal error_terminal(void);
// "jitsight: MESSAGE", escaped.
void print_error(const char *message);
// Prints the warnings gathered so far, and forgets them.
void print_warnings(struct warnings *warnings);

// Where a command's result goes.
struct result_stream {
    struct terminal terminal;
    struct output_file file;
    struct json json;
    bool is_json;
};

// Standard output, with colour and a pager if it is a terminal. With --json, the result is
// the members of one object, which go to `json`.
void result_open(struct result_stream *result, struct call *call);
// The file at `path`, which is written whole or not at all; standard output if it is NULL or "-".
bool result_open_file(struct result_stream *result, struct call *call, const char *path,
                      const struct file_kind *kind);
// Fails if anything could not be written.
bool result_close(struct result_stream *result, struct call *call);
// The same for standard output, where it was written to directly.
bool flush_results(struct error *err);

// The same for a view of one profile, which starts with its heading and ends with its quality.
void view_open(struct result_stream *result, struct call *call, const struct profile *profile);
bool view_close(struct result_stream *result, struct call *call, const struct quality *quality);

// Says on a terminal that work goes on, once it has taken a second.
struct progress *progress_start(const char *activity);
void progress_stop(struct progress *progress);

// Says on standard error that a recording of `input_count` inputs was written to `fd`.
void announce_recording(struct call *call, int fd, const char *path, size_t input_count);
