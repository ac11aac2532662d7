// An input, whatever its format. Opening it reads its event log; its samples are read afterwards,
// in chunks that threads may take side by side.
#pragma once

#include "base/file.h"
#include "event/log.h"
#include "event/sample.h"

#include <stdatomic.h>

struct sample_sink {
    void (*take)(void *context, const struct sample_event *sample);
    void *context;
};

struct source;

struct source_format {
    bool (*recognize)(const struct mapped_file *file);
    // Fills `log`, `chunk_count`, `end_ns` and `reader`. `close` is called even if it fails.
    bool (*open)(struct source *source, struct error *err);
    // Gives the samples of chunks [first, end) in the file's order. What is damaged is warned of.
    void (*read_samples)(const struct source *source, size_t first, size_t end,
                         struct sample_sink sink);
    void (*close)(struct source *source);
};

extern const struct source_format perf_data_format, etl_format, perf_script_format, folded_format,
    cpuprofile_format, jfr_format, pprof_format;

struct source {
    const char *name; // for messages
    const char *path; // NULL for standard input
    struct mapped_file file;
    struct warnings *warnings;
    atomic_bool *met_damage; // which threads may set while they read samples
    const struct source_format *format;
    void *reader; // the format's own state

    struct event_log log;
    size_t chunk_count;      // of about equal size
    uint64_t end_ns;         // about when the last sample was taken; 0 if unknown
    bool has_kernel_samples; // a hint: some may be missed
    // Where its counts are really weights, how much of them one sample made; else 0.
    double hidden_sample_weight;
};

// "-" is standard input. Borrows `path` and `warnings`.
struct source *source_open(const char *path, struct warnings *warnings, struct error *err);
void source_close(struct source *source); // Accepts NULL.

// Warns of damage that may have cost samples, and remembers it.
void warn_of_damage(const struct source *source, const char *format, ...) PRINTF_LIKE(2, 3);
// Of what has been read so far, or of the input that this recording was made from.
bool source_is_damaged(const struct source *source);
// The note that keeps the damage known, if the log does not have it yet; else NULL.
const char *source_damage_note(const struct source *source);
