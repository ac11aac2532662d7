// Marker files, read as they grow: text with lines of START END NAME, and the typed file of
// jitsight's library. The content tells them apart. One thread at a time.
#pragma once

#include "base/error.h"
#include "event/log.h"

struct findings;
struct marker_file;

// Takes `fd`, and borrows the rest. `pid` and `tid` are of the thread that announced the file, as
// the samples know them; a text file's markers are that thread's.
struct marker_file *marker_file_open(int fd, const char *path, uint32_t pid, uint32_t tid,
                                     struct event_log *log, struct warnings *warnings);
void marker_file_close(struct marker_file *file); // Accepts NULL.

// Lists every line or record that is not used in `findings`, instead of warning of the first few.
void marker_file_list_faults(struct marker_file *file, struct findings *findings);

// Appends to the log's markers what the file has gained, on the log's clock. With `is_last`, what
// is unfinished is warned of instead of awaited.
void marker_file_read_more(struct marker_file *file, bool is_last);

// Whether some of a marker file was not used, now or when the log's recording was made.
bool log_lacks_markers(const struct event_log *log);
