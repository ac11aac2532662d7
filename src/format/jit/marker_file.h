// Marker files, read as they grow: text with lines of START END NAME, and the typed file of
// jitsight's library. The content tells them apart. One thread at a time.
#pragma once

#include "base/map.h"
#include "event/log.h"
#include "format/jit/file_window.h"
#include "format/jit/side_file_records.h"

struct stored_schema {
    const struct marker_schema *schema;
    bool stores_name;
};

struct marker_file {
    const char *path;
    uint32_t pid, tid;
    struct event_log *log;
    struct warnings *warnings;
    struct file_window window;
    enum { MARKERS_UNSEEN, MARKERS_TEXT, MARKERS_TYPED, MARKERS_REFUSED } state;
    uint64_t offset; // of what is read next
    uint64_t faults;
    struct findings *findings; // if set, lists all that is not used, in place of warnings

    uint64_t line_number, line_offset;
    struct buffer line; // as far as it has come

    struct library_header header;
    VEC(struct stored_schema) schemas;
    struct id_map schema_of_id;
};

// Takes `fd`, and borrows the rest. `pid` and `tid` are of the thread that announced the file, as
// the samples know them; a text file's markers are that thread's.
struct marker_file *marker_file_open(int fd, const char *path, uint32_t pid, uint32_t tid,
                                     struct event_log *log, struct warnings *warnings);
void marker_file_close(struct marker_file *file); // Accepts NULL.

// Appends to the log's markers what the file has gained, on the log's clock. With `is_last`, what
// is unfinished is warned of instead of awaited.
void marker_file_read_more(struct marker_file *file, bool is_last);

// Whether some of a marker file was not used, now or when the log's recording was made.
bool log_lacks_markers(const struct event_log *log);

// For the readers of the two kinds.
void marker_file_read_text(struct marker_file *file, bool is_last);
void marker_file_read_typed(struct marker_file *file, bool is_last);
// Leaves a note in the log that markers are missing, unless it has one.
void marker_file_note_gap(struct marker_file *file, const char *cause);
// Tells of a line or record that is not used.
void marker_file_reject(struct marker_file *file, uint64_t offset, const char *cause,
                        const char *consequence);
