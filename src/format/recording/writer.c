#include "format/recording/writer.h"

#include "base/file.h"
#include "format/perf/layout.h"
#include "format/recording/envelope.h"
#include "format/recording/markers.h"
#include "format/recording/named_frames.h"
#include "format/recording/records.h"

#include <unistd.h>
#include <zstd.h>

enum { COMPRESSION_LEVEL = 1, MARKERS_PER_PART = 4096 };

struct recording_writer {
    pthread_mutex_t lock;
    int fd;
    const char *path;
    const struct event_log *log;
    ZSTD_CCtx *encoder;
    // Samples are kept apart, so that a reader's first pass need not unpack them.
    struct buffer samples, others;
    struct buffer out; // ready for the file
    uint64_t data_start, file_bytes;
    struct error failure;
};

static void check(struct recording_writer *writer, bool ok)
{
    if (!ok && !writer->failure.kind)
        error_set_os(&writer->failure, "%s: cannot write at offset 0x%llx", writer->path,
                     (unsigned long long)writer->file_bytes);
}

static void append_out(struct recording_writer *writer)
{
    if (!writer->failure.kind)
        check(writer, write_all(writer->fd, writer->out.items, writer->out.count));
    if (!writer->failure.kind)
        writer->file_bytes += writer->out.count;
    writer->out.count = 0;
}

static void patch_header(struct recording_writer *writer, off_t offset, uint64_t value)
{
    if (!writer->failure.kind)
        check(writer, pwrite(writer->fd, &value, sizeof value, offset) == sizeof value);
}

// The whole records that start `bytes` and fit in `limit`; at least one.
static size_t whole_records(const uint8_t *bytes, size_t size, size_t limit)
{
    size_t end = perf_record_size(bytes, false);
    while (end < size && end + perf_record_size(bytes + end, false) <= limit)
        end += perf_record_size(bytes + end, false);
    return end;
}

// Each compressed record is one zstd frame of whole records. False if they do not fit in one.
static bool put_frame(struct recording_writer *writer, const uint8_t *bytes, size_t size,
                      bool are_samples)
{
    struct buffer *out = &writer->out;
    size_t before = out->count, room = RECORD_MAX_BYTES - RECORD_HEADER_BYTES;
    if (are_samples)
        record_put_part(out, PART_SAMPLES_FOLLOW, NULL, 0);
    size_t start = record_begin(out, RECORD_COMPRESSED, 0);
    vec_reserve(out, room);
    size_t packed = ZSTD_compress2(writer->encoder, out->items + out->count, room, bytes, size);
    if (ZSTD_isError(packed)) {
        out->count = before;
        return false;
    }
    out->count += packed;
    record_end(out, start);
    return true;
}

static void put_frames(struct recording_writer *writer, struct buffer *records)
{
    size_t limit = FRAME_MAX_BYTES;
    for (size_t done = 0; done < records->count;) {
        const uint8_t *bytes = records->items + done;
        size_t size = whole_records(bytes, records->count - done, limit);
        if (put_frame(writer, bytes, size, records == &writer->samples)) {
            done += size;
        } else if (size == perf_record_size(bytes, false)) {
            buffer_bytes(&writer->out, bytes, size);
            done += size;
        } else {
            limit = size / 2;
        }
    }
    records->count = 0;
}

// Changes go first: a sample in the file always has its mappings before it.
static void write_pending(struct recording_writer *writer)
{
    put_frames(writer, &writer->others);
    put_frames(writer, &writer->samples);
    append_out(writer);
}

static void lock(struct recording_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
}

static void unlock(struct recording_writer *writer)
{
    if (writer->samples.count + writer->others.count >= 4 * FRAME_MAX_BYTES)
        write_pending(writer);
    pthread_mutex_unlock(&writer->lock);
}

// Frees the payload.
static void write_part(struct recording_writer *writer, enum part_kind kind, struct buffer *payload)
{
    lock(writer);
    record_put_part(&writer->others, kind, payload->items, payload->count);
    unlock(writer);
    buffer_free(payload);
}

static void write_description(struct recording_writer *writer)
{
    const struct event_log *log = writer->log;
    struct buffer payload = {0};
    buffer_string(&payload, architecture_name(log->architecture));
    buffer_string(&payload, log->host);
    buffer_string(&payload, log->kernel_release);
    buffer_string(&payload, log->command);
    buffer_varint(&payload, log->wall_minus_clock_ns);
    buffer_u8(&payload, log->has_times);
    buffer_varint(&payload, log->types.count);
    vec_each (type, &log->types)
        buffer_string(&payload, type->name);
    buffer_varint(&payload, log->began_ns);
    if (log->may_lack_roots)
        buffer_u8(&payload, true);
    write_part(writer, PART_DESCRIPTION, &payload);
}

struct recording_writer *recording_writer_create(int fd, const char *path,
                                                 const struct event_log *log)
{
    struct recording_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct recording_writer){.lock = PTHREAD_MUTEX_INITIALIZER,
                                        .fd = fd,
                                        .path = path,
                                        .log = log,
                                        .encoder = ZSTD_createCCtx()};
    if (!writer->encoder)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->encoder, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->encoder, ZSTD_c_checksumFlag, 1);

    envelope_header(log, &writer->out);
    writer->data_start = writer->out.count;
    uint8_t version = RECORDING_FORMAT_VERSION;
    record_put_part(&writer->out, PART_FORMAT, &version, sizeof version);
    write_description(writer);
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->encoder);
    buffer_free(&writer->samples);
    buffer_free(&writer->others);
    buffer_free(&writer->out);
    free(writer);
}

void recording_write_change(struct recording_writer *writer, const struct space_event *change)
{
    lock(writer);
    record_put_change(&writer->others, change);
    unlock(writer);
}

void recording_write_sample(struct recording_writer *writer, const struct sample_event *sample)
{
    lock(writer);
    record_put_sample(&writer->samples, &writer->log->types.items[sample->type], sample);
    unlock(writer);
}

void recording_write_losses(struct recording_writer *writer, uint64_t time_ns, uint64_t lost,
                            uint64_t throttles)
{
    lock(writer);
    record_put_losses(&writer->others, time_ns, lost, throttles);
    unlock(writer);
}

void recording_write_code(struct recording_writer *writer, const struct stored_code_event *code,
                          const struct code_details *details)
{
    struct buffer payload = {0};
    stored_code_encode(code, details, &payload);
    write_part(writer, details ? PART_CODE : PART_CODE_END, &payload);
}

void recording_write_symbols(struct recording_writer *writer, struct stored_symbols stored_symbols)
{
    lock(writer);
    record_put_part(&writer->others, PART_SYMBOLS, stored_symbols.bytes, stored_symbols.size);
    unlock(writer);
}

void recording_write_markers(struct recording_writer *writer, const struct marker_event *markers,
                             size_t count)
{
    for (size_t done = 0; done < count; done += MARKERS_PER_PART) {
        struct buffer payload = {0};
        stored_markers_encode(markers + done, MIN(count - done, MARKERS_PER_PART), &payload);
        write_part(writer, PART_MARKERS, &payload);
    }
}

void recording_write_named_frames(struct recording_writer *writer, const struct named_frame *frames,
                                  size_t count)
{
    if (!count)
        return;
    struct buffer payload = {0};
    stored_frames_encode(frames, count, &payload);
    write_part(writer, PART_NAMED_FRAMES, &payload);
    stored_frame_details_encode(frames, count, &payload);
    if (payload.count)
        write_part(writer, PART_FRAME_DETAILS, &payload);
}

void recording_write_object_types(struct recording_writer *writer, const struct event_log *log,
                                  size_t first)
{
    struct buffer payload = {0};
    for (size_t i = first; i < log->object_types.count; i++) {
        buffer_varint(&payload, log->object_types.items[i].id);
        buffer_string(&payload, log->object_types.items[i].name);
    }
    if (payload.count)
        write_part(writer, PART_OBJECT_TYPES, &payload);
}

void recording_write_clock_pair(struct recording_writer *writer, struct clock_pair pair)
{
    struct buffer payload = {0};
    buffer_varint(&payload, pair.tsc);
    buffer_varint(&payload, pair.time_ns);
    write_part(writer, PART_CLOCK_PAIR, &payload);
}

void recording_write_script(struct recording_writer *writer, const struct process_script *script)
{
    struct buffer payload = {0};
    buffer_varint(&payload, script->pid);
    buffer_varint(&payload, script->time_ns);
    buffer_string(&payload, script->path);
    write_part(writer, PART_SCRIPT, &payload);
}

void recording_write_note(struct recording_writer *writer, const char *note)
{
    struct buffer payload = {0};
    buffer_string(&payload, note);
    write_part(writer, PART_NOTE, &payload);
}

static bool unlock_and_report(struct recording_writer *writer, struct error *err)
{
    bool ok = !writer->failure.kind;
    if (!ok)
        *err = writer->failure;
    unlock(writer);
    return ok;
}

bool recording_flush(struct recording_writer *writer, bool ends_round, struct error *err)
{
    lock(writer);
    write_pending(writer);
    if (ends_round) {
        record_end(&writer->out, record_begin(&writer->out, RECORD_FINISHED_ROUND, 0));
        append_out(writer);
    }
    patch_header(writer, DATA_SIZE_AT, writer->file_bytes - writer->data_start);
    return unlock_and_report(writer, err);
}

bool recording_finish(struct recording_writer *writer, struct error *err)
{
    lock(writer);
    write_pending(writer);
    record_put_part(&writer->out, PART_END, NULL, 0);
    append_out(writer);
    uint64_t data_end = writer->file_bytes;
    uint64_t feature_bits = envelope_features(writer->log, data_end, &writer->out);
    append_out(writer);
    // In this order, the header never points at features that are not there.
    patch_header(writer, DATA_SIZE_AT, data_end - writer->data_start);
    patch_header(writer, FEATURE_BITS_AT, feature_bits);
    return unlock_and_report(writer, err);
}
