#include "format/perf/walker.h"

#include <zstd.h>

enum { UNPACKED_BYTES = 512 * 1024 };

// What compressed data may unpack to: far more than any recording does, far less than zstd can.
enum {
    FREE_BYTES = 256 << 20,
    BYTES_PER_PACKED_BYTE = 8192,
    FREE_RECORDS = 1 << 20,
    RECORDS_PER_PACKED_BYTE = 8
};

static bool is_within_limits(struct perf_walker *walker)
{
    if (walker->unpacked_total <= FREE_BYTES + walker->packed_total * BYTES_PER_PACKED_BYTE &&
        walker->unpacked_records <= FREE_RECORDS + walker->packed_total * RECORDS_PER_PACKED_BYTE)
        return true;
    return fail_at(
        &walker->fault, ERR_UNSUPPORTED, walker->name, walker->record_offset,
        "compressed data unpacks to more than the limit of %d bytes or %d records for each byte",
        BYTES_PER_PACKED_BYTE, RECORDS_PER_PACKED_BYTE);
}

// Bytes that belong to the record but follow outside its size.
static uint64_t trailing_bytes(const struct perf_walker *walker, struct perf_record record)
{
    if (record.type == RECORD_AUXTRACE)
        return cursor_u64(&record.body);
    if (record.type == RECORD_TRACING_DATA && !walker->is_simpleperf && record.body.end <= 8)
        return cursor_u32(&record.body);
    return 0;
}

void perf_walker_release(struct perf_walker *walker)
{
    if (walker->pos - walker->released < WALKER_RELEASE_BYTES)
        return;
    if (walker->released)
        mapped_file_release(walker->file, walker->released, walker->pos);
    walker->released = walker->pos;
}

static bool next_in_file(struct perf_walker *walker, struct perf_record *ret)
{
    perf_walker_release(walker);
    size_t left = walker->end - walker->pos;
    if (!left)
        return false;
    const uint8_t *bytes = walker->file->data + walker->pos;
    walker->record_offset = walker->pos;
    size_t size = left < RECORD_HEADER_BYTES ? SIZE_MAX : perf_record_size(bytes, walker->swap);
    if (size < RECORD_HEADER_BYTES)
        return fail_at(&walker->fault, ERR_MALFORMED, walker->name, walker->pos,
                       "a record of size %zu is smaller than its own header", size);
    if (size <= left) {
        *ret = perf_record_at(bytes, walker->swap);
        uint64_t trailing = trailing_bytes(walker, *ret);
        if (trailing <= left - size) {
            walker->pos += size + trailing;
            return true;
        }
    }
    return fail_at(&walker->fault, ERR_TRUNCATED, walker->name, walker->pos,
                   "the data ends inside a record");
}

// All compressed records form one zstd stream: a frame may go on in the next, and so may a record.
static bool unpack_more(struct perf_walker *walker)
{
    if (!walker->decoder) {
        walker->decoder = ZSTD_createDCtx();
        if (!walker->decoder)
            out_of_memory();
        walker->unpacked = xmalloc(UNPACKED_BYTES);
    }
    size_t kept = walker->unpacked_end - walker->unpacked_pos;
    memmove(walker->unpacked, walker->unpacked + walker->unpacked_pos, kept);
    ZSTD_inBuffer in = {walker->packed.data, walker->packed.end, walker->packed.pos};
    ZSTD_outBuffer out = {walker->unpacked, UNPACKED_BYTES, kept};
    size_t awaited = ZSTD_decompressStream(walker->decoder, &out, &in);
    if (ZSTD_isError(awaited))
        return fail_at(&walker->fault, ERR_MALFORMED, walker->name, walker->record_offset,
                       "damaged compressed data (%s)", ZSTD_getErrorName(awaited));
    walker->packed_total += in.pos - walker->packed.pos;
    walker->unpacked_total += out.pos - kept;
    walker->packed.pos = in.pos;
    walker->unpacked_pos = 0;
    walker->unpacked_end = out.pos;
    walker->in_frame = awaited != 0;
    walker->may_have_output = in.pos < in.size || (awaited && out.pos == out.size);
    return is_within_limits(walker);
}

static bool next_unpacked(struct perf_walker *walker, struct perf_record *ret)
{
    size_t left = walker->unpacked_end - walker->unpacked_pos;
    if (left < RECORD_HEADER_BYTES)
        return false;
    const uint8_t *bytes = walker->unpacked + walker->unpacked_pos;
    size_t size = perf_record_size(bytes, walker->swap);
    if (size < RECORD_HEADER_BYTES)
        return fail_at(&walker->fault, ERR_MALFORMED, walker->name, walker->record_offset,
                       "a compressed record of size %zu is smaller than its own header", size);
    if (size > left)
        return false;
    *ret = perf_record_at(bytes, walker->swap);
    walker->unpacked_pos += size;
    walker->unpacked_records++;
    return true;
}

bool perf_walker_step(struct perf_walker *walker, struct perf_record *ret)
{
    while (!walker->fault.kind) {
        if (next_unpacked(walker, ret))
            return true;
        if (walker->fault.kind)
            break;
        if (walker->may_have_output) {
            unpack_more(walker);
            continue;
        }
        if (!next_in_file(walker, ret)) {
            if (!walker->fault.kind && perf_walker_is_unpacking(walker))
                error_set_at(&walker->fault, ERR_TRUNCATED, walker->name, walker->pos,
                             "the compressed data ends inside a record");
            break;
        }
        if (ret->type != RECORD_COMPRESSED && ret->type != RECORD_COMPRESSED2)
            return true;
        walker->packed = ret->body;
        if (ret->type == RECORD_COMPRESSED2)
            walker->packed = cursor_slice(&ret->body, cursor_u64(&ret->body));
        if (walker->packed.failed)
            return fail_at(&walker->fault, ERR_MALFORMED, walker->name, walker->record_offset,
                           "compressed data is longer than its record");
        walker->may_have_output = walker->packed.end > 0;
    }
    return false;
}

void perf_walker_skip(struct perf_walker *walker)
{
    struct perf_record skipped;
    next_in_file(walker, &skipped);
}

void perf_walker_finish(struct perf_walker *walker)
{
    if (walker->released)
        mapped_file_release(walker->file, walker->released, walker->pos);
    ZSTD_freeDCtx(walker->decoder);
    free(walker->unpacked);
    walker->decoder = NULL;
    walker->unpacked = NULL;
}
