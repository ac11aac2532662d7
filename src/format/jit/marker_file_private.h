// What the readers of the two kinds of marker file share.
#pragma once

#include "base/map.h"
#include "format/jit/file_window.h"
#include "format/jit/marker_file.h"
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
    struct findings *findings; // or NULL

    uint64_t line_number, line_offset;
    struct buffer line; // as far as it has come

    struct library_header header;
    VEC(struct stored_schema) schemas;
    struct id_map schema_of_id;
};

// Leaves a note in the log that markers are missing, unless it has one.
void marker_file_note_gap(struct marker_file *file, const char *cause);
// Tells of a line or record that is not used.
void marker_file_reject(struct marker_file *file, uint64_t offset, const char *cause,
                        const char *consequence);
void marker_file_read_text(struct marker_file *file, bool is_last);
void marker_file_read_typed(struct marker_file *file, bool is_last);
