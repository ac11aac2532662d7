// The samples of an input whose frames come named. It is parsed once, when it is opened, and its
// samples are kept in a few bytes each: in memory at first, then in a nameless temporary file.
#pragma once

#include "format/source.h"

struct spooled_sample {
    uint64_t time_ns, period;
    uint32_t object_type; // in the log, counting from 1; or 0
    uint32_t count, type;
    uint32_t thread; // index into the spool's
    u32_vec frames;  // indexes of named frames, leaf first
    uint32_t call;   // where its stack goes on, in the spool's calls, counting from 1; or 0
    enum walk_end end;
    bool is_blocked;
    u64_vec branches; // BRANCH_WORDS each
};

struct spooled_thread {
    uint32_t pid, tid;
};

// A node of a call tree, for formats in which many samples share a stack.
struct spooled_call {
    uint32_t frame;
    uint32_t caller; // as a sample's `call`
};

struct spool {
    // These are the parser's to fill, up to `spool_finish`.
    VEC(struct spooled_thread) threads;
    VEC(struct spooled_call) calls;
    u32_vec types; // if any, a sample's type is an index into these, which are the log's

    struct buffer bytes; // those after the file's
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
