// The samples of a text input. Text is parsed once, when it is opened, and its samples are kept in
// a few bytes each: in memory at first, then in a nameless temporary file.
#pragma once

#include "format/source.h"

struct spooled_sample {
    uint64_t time_ns, period;
    uint32_t count, type;
    uint32_t thread;  // index into the spool's
    u32_vec frames;   // indexes of named frames, leaf first
    u64_vec branches; // BRANCH_WORDS each
};

struct spooled_thread {
    uint32_t pid, tid;
};

struct spool {
    VEC(struct spooled_thread) threads; // the parser's to fill, up to `spool_finish`
    struct buffer bytes;                // those after the file's
    u64_vec chunk_ends;
    uint64_t file_bytes, last_time_ns;
    int fd; // or -1
    int failed_errno;
};

// Becomes the source's reader.
struct spool *spool_create(struct source *source);
void spool_add(struct spool *spool, const struct spooled_sample *sample);
// Fails if the temporary file could not be written.
bool spool_finish(struct source *source, struct error *err);

// For a `source_format`.
void spool_read_samples(const struct source *source, size_t first, size_t end,
                        struct sample_sink sink);
void spool_close(struct source *source);
