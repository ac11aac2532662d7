// Steps through the records of a perf.data's data section, into compressed ones too.
#pragma once

#include "base/file.h"
#include "format/perf/layout.h"

struct perf_walker {
    // Set by the caller; the rest starts as zeros.
    const struct mapped_file *file;
    const char *name;
    size_t pos, end;
    bool swap;
    bool is_simpleperf; // whose tracing data lies inside its record

    size_t record_offset; // of the last record, or of the compressed one that held it
    struct error fault;   // why the walk ended early, if it did

    struct ZSTD_DCtx_s *decoder;
    struct cursor packed; // what the decoder has not taken yet
    bool in_frame, may_have_output;
    uint8_t *unpacked;
    size_t unpacked_pos, unpacked_end;
    uint64_t packed_total, unpacked_total, unpacked_records;
    size_t released;
};

bool perf_walker_step(struct perf_walker *walker, struct perf_record *ret);

static inline bool perf_walker_is_unpacking(const struct perf_walker *walker)
{
    return walker->may_have_output || walker->unpacked_pos < walker->unpacked_end;
}

enum { WALKER_RELEASE_BYTES = 2 << 20, WALKER_PREFETCH_BYTES = 2048 };

// The record is valid until the next call. False at the end, or at damage that hides the rest.
static inline bool perf_walker_next(struct perf_walker *walker, struct perf_record *ret)
{
    // The usual case is inline: a plain sample, whole, in pages that need no giving back yet.
    size_t left = walker->end - walker->pos;
    if (!perf_walker_is_unpacking(walker) && left >= RECORD_MAX_BYTES &&
        walker->pos - walker->released < WALKER_RELEASE_BYTES) {
        const uint8_t *bytes = walker->file->data + walker->pos;
        size_t size = perf_record_size(bytes, walker->swap);
        if (load_u32(bytes, walker->swap) == PERF_RECORD_SAMPLE && size >= RECORD_HEADER_BYTES) {
            // Each header tells where the next is, so the processor cannot guess ahead itself.
            for (size_t line = 0; line < MIN(size, 512); line += 64)
                __builtin_prefetch(bytes + WALKER_PREFETCH_BYTES + line);
            *ret = perf_record_at(bytes, walker->swap);
            walker->record_offset = walker->pos;
            walker->pos += size;
            return true;
        }
    }
    return perf_walker_step(walker, ret);
}

// Whether a new walker could take over at `pos`: no compressed frame or record is open.
static inline bool perf_walker_is_between(const struct perf_walker *walker)
{
    return !walker->in_frame && !perf_walker_is_unpacking(walker);
}

// Gives back the pages that lie well behind. Stepping does so by itself.
void perf_walker_release(struct perf_walker *walker);
// Passes over the next record of the file without unpacking it.
void perf_walker_skip(struct perf_walker *walker);
void perf_walker_finish(struct perf_walker *walker);
