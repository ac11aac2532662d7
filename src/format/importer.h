// What the parsers of other profilers' files share: each distinct frame, call and thread is added
// to the log and the spool once.
#pragma once

#include "base/map.h"
#include "format/spool.h"

enum { MAX_NAME_BYTES = 1 << 20 };

// Set `log` and `spool`; the rest starts as zeros.
struct importer {
    struct event_log *log;
    struct spool *spool;
    struct id_map frames, calls; // by their content
    struct id_map threads;       // by pid and tid
    struct id_map named_only;    // by pid and name: those without a tid
    struct id_map object_types;  // by their ids
    VEC(const char *) thread_names;
};

// In the log's pool, cut at a NUL and at MAX_NAME_BYTES. NULL if that leaves nothing.
const char *import_text(struct importer *importer, const void *bytes, size_t size);
// Returns its index in the log.
uint32_t import_frame(struct importer *importer, const struct named_frame *frame);
uint32_t import_unknown_frame(struct importer *importer); // For a sample without a stack.
// Returns what a sample's `call` or the next callee's `caller` is.
uint32_t import_call(struct importer *importer, uint32_t frame, uint32_t caller);
// Returns its index in the spool. Ids are 0 and `name` is NULL where untold. If the thread had
// another name, that ends at `time_ns`.
uint32_t import_thread(struct importer *importer, uint32_t pid, uint32_t tid, const char *name,
                       uint64_t time_ns);
// Returns its index in the log.
uint32_t import_event_type(struct importer *importer, const char *name, enum weight_unit unit,
                           bool is_cpu_time);
// Returns what a sample's `object_type` is.
uint32_t import_object_type(struct importer *importer, const char *name);
void importer_free(struct importer *importer);

// For a pass over a file: now and then gives back the pages up to `position`.
static inline void release_read_pages(const struct mapped_file *file, size_t *released,
                                      size_t position)
{
    enum { STEP_BYTES = 4 << 20 };
    if (position - *released >= STEP_BYTES) {
        mapped_file_release(file, *released, position);
        *released = position;
    }
}
