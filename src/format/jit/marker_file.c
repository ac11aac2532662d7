#include "format/jit/marker_file.h"

#include "base/file.h"
#include "base/text.h"
#include "format/findings.h"

#include <inttypes.h>

enum { MAX_WARNED_FAULTS = 3 };

struct marker_file *marker_file_open(int fd, const char *path, uint32_t pid, uint32_t tid,
                                     struct event_log *log, struct warnings *warnings)
{
    struct marker_file *file = xmalloc(sizeof *file);
    *file = (struct marker_file){.path = path,
                                 .pid = pid,
                                 .tid = tid,
                                 .log = log,
                                 .warnings = warnings,
                                 .window = {.fd = fd},
                                 .header = {.clock = FILE_CLOCK_UNSTATED}};
    return file;
}

void marker_file_close(struct marker_file *file)
{
    if (!file)
        return;
    file_window_close(&file->window);
    buffer_free(&file->line);
    vec_free(&file->schemas);
    id_map_free(&file->schema_of_id);
    free(file);
}

#define GAP_NOTE "Some markers are missing: "

bool log_lacks_markers(const struct event_log *log)
{
    return vec_find(note, &log->notes, starts_with(*note, GAP_NOTE)) != NULL;
}

// A warning is gone with the command that read the file, while a note goes into the recording.
void marker_file_note_gap(struct marker_file *file, const char *cause)
{
    struct event_log *log = file->log;
    if (!log_lacks_markers(log))
        vec_push(&log->notes, pool_format(&log->strings, GAP_NOTE "%s: %s.", file->path, cause));
}

void marker_file_reject(struct marker_file *file, uint64_t offset, const char *cause,
                        const char *consequence)
{
    marker_file_note_gap(file, cause);
    if (file->findings)
        add_fault(file->findings, offset, "%s", cause);
    else if (file->faults++ < MAX_WARNED_FAULTS)
        warn_of(file->warnings, "%s: offset 0x%" PRIx64 ": %s; %s", file->path, offset, cause,
                consequence);
}

// A writer may announce its file before it writes to it.
static void identify(struct marker_file *file, bool is_last)
{
    uint8_t start[4];
    size_t size = read_at(file->window.fd, start, sizeof start, 0);
    if (size == 0 || (size < sizeof start && !is_last))
        return;
    bool is_typed = library_file_has_magic(start, size, MARKER_FILE_MAGIC);
    struct error err;
    if (is_typed &&
        !library_header_read(file->window.fd, file->path, MARKER_FILE_MAGIC, &file->header, &err)) {
        if (is_last || err.kind != ERR_TRUNCATED) {
            warn_of(file->warnings, "%s; the file is not used", err.text);
            marker_file_note_gap(file, "its header cannot be used");
            file->state = MARKERS_REFUSED;
        }
        return;
    }
    file->offset = is_typed ? file->header.size : 0;
    file->state = is_typed ? MARKERS_TYPED : MARKERS_TEXT;
    const struct clock_obstacle *obstacle = clocks_obstacle(&file->log->clocks, file->header.clock);
    if (obstacle) {
        warn_of(file->warnings, "%s: its markers are not used: they are %s; %s", file->path,
                obstacle->cause, obstacle->remedy);
        marker_file_note_gap(file, "its clock cannot be converted");
        file->state = MARKERS_REFUSED;
    }
}

void marker_file_read_more(struct marker_file *file, bool is_last)
{
    if (file->state == MARKERS_UNSEEN)
        identify(file, is_last);
    if (file->state == MARKERS_TEXT)
        marker_file_read_text(file, is_last);
    else if (file->state == MARKERS_TYPED)
        marker_file_read_typed(file, is_last);
    if (is_last && file->faults > MAX_WARNED_FAULTS)
        warn_of(file->warnings, "%s: %" PRIu64 " more entries are not used", file->path,
                file->faults - MAX_WARNED_FAULTS);
}
