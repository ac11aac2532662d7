// perf.data as a source: perf's, simpleperf's and our own recordings.
#include "base/text.h"
#include "format/perf/changes.h"
#include "format/perf/header.h"
#include "format/perf/skim.h"
#include "format/perf/walker.h"
#include "format/recording/reader.h"

#include <inttypes.h>

enum { CHUNK_BYTES = 128 * 1024, EVENT_UPDATE_NAME = 2 };

struct chunk {
    size_t offset;
    uint64_t first_record; // counts records, which stands in for time in a file without times
};

struct perf_reader {
    struct perf_header header;
    struct perf_layouts layouts;
    VEC(struct chunk) chunks; // and one more, where the last ends
    struct error first_fault;
};

// The state of the pass that reads all but the samples.
struct first_pass {
    struct source *source;
    struct perf_reader *reader;
    struct perf_walker walker;
    struct recording_reader recording;
    uint64_t record_count;
    sample_run_vec runs;
    size_t next_run;
    bool has_skimmed;
};

static struct perf_walker walker_over(const struct source *source, size_t from, size_t to)
{
    const struct perf_reader *reader = source->reader;
    return (struct perf_walker){.file = &source->file,
                                .name = source->name,
                                .pos = from,
                                .end = to,
                                .released = from,
                                .swap = reader->header.swap,
                                .is_simpleperf = reader->header.is_simpleperf};
}

// attr record = perf_event_attr, whose own size is at 4, then u64 ids
static bool read_attr_record(struct first_pass *pass, struct cursor c)
{
    struct perf_layouts *layouts = &pass->reader->layouts;
    struct cursor attr = cursor_slice(
        &c, c.end >= 8 ? load_u32(c.data + offsetof(struct perf_event_attr, size), c.swap)
                       : UINT64_MAX);
    if (attr.failed)
        return false;
    perf_layouts_add(layouts, attr, &pass->source->log);
    while (cursor_left(&c) >= 8)
        perf_layouts_add_id(layouts, cursor_u64(&c), (uint32_t)layouts->layouts.count - 1);
    return true;
}

// update = kind:u64 id:u64 value
static void read_event_update(struct first_pass *pass, struct cursor c)
{
    struct event_log *log = &pass->source->log;
    uint64_t kind = cursor_u64(&c);
    uint32_t type = id_map_get(&pass->reader->layouts.type_of_id, cursor_u64(&c));
    const char *name = cursor_string(&c);
    if (kind == EVENT_UPDATE_NAME && type != NO_ID && *name)
        log->types.items[type].name = pool_text(&log->strings, name);
}

// shift:u64 mult:u64 zero:u64, and in later versions cycles:u64 mask:u64 cap_zero:u8 cap_short:u8
static void read_time_conversion(struct cursor c, struct tsc_conversion *ret)
{
    ret->shift = cursor_u64(&c);
    ret->mult = cursor_u64(&c);
    ret->zero = cursor_u64(&c);
    ret->cycles = cursor_u64(&c);
    ret->mask = cursor_u64(&c);
    cursor_u8(&c);
    ret->is_short = cursor_u8(&c);
}

static void note_sample(struct first_pass *pass, const struct perf_record *record)
{
    const struct perf_layouts *layouts = &pass->reader->layouts;
    pass->source->has_kernel_samples |= perf_record_is_of_kernel(record);
    // Events of one file may differ in later fields, but agree up to the time.
    int time_at = layouts->layouts.count ? layouts->layouts.items[0].time_at : -1;
    if (time_at >= 0 && (size_t)time_at + 8 <= record->body.end)
        pass->source->end_ns = load_u64(record->body.data + time_at, record->body.swap);
}

// False if the record is damaged.
static bool read_other_record(struct first_pass *pass, struct perf_record *record)
{
    struct event_log *log = &pass->source->log;
    struct perf_layouts *layouts = &pass->reader->layouts;
    switch (record->type) {
    case RECORD_ATTR:
        return read_attr_record(pass, record->body);
    case RECORD_BUILD_ID:
        return perf_read_build_id(record, log);
    case RECORD_EVENT_UPDATE:
        read_event_update(pass, record->body);
        return true;
    case RECORD_TIME_CONV:
        read_time_conversion(record->body, &log->clocks.tsc);
        return true;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&record->body);
        return perf_read_feature(MIN(feature, FEATURE_COUNT),
                                 cursor_slice(&record->body, cursor_left(&record->body)), layouts,
                                 log);
    }
    case RECORD_OURS:
        if (recording_announces_samples(record->body) && perf_walker_is_between(&pass->walker)) {
            perf_walker_skip(&pass->walker);
            return true;
        }
        return recording_read(&pass->recording, record->body);
    default:
        // Without a time of its own, a change comes just after the sample before it.
        return perf_decode_change(layouts, record,
                                  log->has_times ? pass->source->end_ns : pass->record_count, log);
    }
}

// Leaps over the plain samples that start here, if skimming found any.
static bool leap(struct first_pass *pass)
{
    struct perf_walker *walker = &pass->walker;
    while (pass->next_run < pass->runs.count &&
           pass->runs.items[pass->next_run].start < walker->pos)
        pass->next_run++;
    if (pass->next_run == pass->runs.count || !perf_walker_is_between(walker))
        return false;
    const struct sample_run *run = &pass->runs.items[pass->next_run];
    if (run->start != walker->pos)
        return false;
    struct perf_record last = perf_record_at(walker->file->data + run->last_sample, false);
    note_sample(pass, &last);
    pass->source->has_kernel_samples |= run->has_kernel_samples;
    pass->record_count += run->record_count;
    walker->pos = run->end;
    perf_walker_release(walker);
    return true;
}

// Only a file whose samples lie bare is worth skimming.
static void skim_rest(struct first_pass *pass)
{
    const struct perf_walker *walker = &pass->walker;
    pass->has_skimmed = true;
    if (!walker->swap && !walker->decoder)
        skim_samples(walker->file, walker->pos, walker->end, CHUNK_BYTES, &pass->runs);
}

static void walk_all(struct first_pass *pass)
{
    struct perf_walker *walker = &pass->walker;
    size_t next_chunk = walker->pos;
    for (struct perf_record record;; pass->record_count++) {
        do {
            if (walker->pos >= next_chunk && perf_walker_is_between(walker)) {
                vec_push(&pass->reader->chunks, (struct chunk){walker->pos, pass->record_count});
                next_chunk = walker->pos + CHUNK_BYTES;
            }
        } while (leap(pass));
        if (!perf_walker_next(walker, &record))
            break;
        if (record.type == PERF_RECORD_SAMPLE && !pass->has_skimmed)
            skim_rest(pass);
        if (record.type == PERF_RECORD_SAMPLE)
            note_sample(pass, &record);
        else if (!read_other_record(pass, &record))
            warn_of_damage(pass->source,
                           "%s: offset 0x%zx: a record of type %" PRIu32
                           " is damaged, and was skipped",
                           pass->source->name, walker->record_offset, record.type);
    }
    vec_push(&pass->reader->chunks, (struct chunk){walker->pos, pass->record_count});
    vec_free(&pass->runs);
}

static bool open_perf_data(struct source *source, struct error *err)
{
    struct perf_reader *reader = source->reader = xcalloc(1, sizeof *reader);
    if (!perf_read_header(source, &reader->layouts, &reader->header, err))
        return false;
    struct first_pass pass = {
        .source = source,
        .reader = reader,
        .walker = walker_over(source, reader->header.data_start, reader->header.data_end),
        .recording = {.log = &source->log, .name = source->name},
    };
    walk_all(&pass);
    perf_walker_finish(&pass.walker);
    source->chunk_count = reader->chunks.count - 1;
    reader->first_fault = pass.walker.fault;
    // Where damage has hidden a recording's end, it would be wrong to call it unfinished.
    bool hides_end = pass.walker.fault.kind || source_is_damaged(source);
    if (!recording_reader_finish(&pass.recording, hides_end ? NULL : source->warnings, err))
        return false;

    if (!reader->layouts.layouts.count && pass.walker.fault.kind) {
        *err = pass.walker.fault;
        return false;
    }
    if (!reader->layouts.layouts.count)
        return fail_at(err, ERR_TRUNCATED, source->name, pass.walker.pos,
                       "the stream ends before it describes any event");
    if (reader->header.is_unfinished && !source->log.is_self_contained)
        warn_of(source->warnings,
                "%s: perf did not finish this file, as when it is killed; showing the records that "
                "it wrote",
                source->name);
    if (pass.walker.fault.kind)
        warn_of_damage(source, "%s; showing what comes before", pass.walker.fault.text);
    return true;
}

static void read_samples(const struct source *source, size_t first, size_t end,
                         struct sample_sink sink)
{
    const struct perf_reader *reader = source->reader;
    const struct chunk *chunks = reader->chunks.items;
    struct perf_walker walker = walker_over(source, chunks[first].offset, chunks[end].offset);
    AUTO_FREE struct perf_scratch *scratch = walker.swap ? xmalloc(sizeof *scratch) : NULL;
    uint64_t record_count = chunks[first].first_record;
    for (struct perf_record record; perf_walker_next(&walker, &record); record_count++) {
        struct sample_event sample;
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        if (!perf_decode_sample(&reader->layouts, &record, scratch, &sample)) {
            warn_of_damage(source,
                           "%s: offset 0x%zx: a sample is shorter than its fields, and was skipped",
                           source->name, walker.record_offset);
            continue;
        }
        // A recording of an input without times has stored these places in its order already.
        if (!source->log.has_times && !source->log.is_self_contained)
            sample.time_ns = record_count;
        sink.take(sink.context, &sample);
    }
    // The first pass has warned of its own fault, but did not unpack our frames of samples.
    if (walker.fault.kind && source->log.is_self_contained &&
        !text_equal(walker.fault.text, reader->first_fault.text))
        warn_of_damage(source, "%s; samples after it are missing", walker.fault.text);
    perf_walker_finish(&walker);
}

static void close_perf_data(struct source *source)
{
    struct perf_reader *reader = source->reader;
    perf_layouts_free(&reader->layouts);
    vec_free(&reader->chunks);
    free(reader);
}

const struct source_format perf_data_format = {.recognize = perf_has_magic,
                                               .open = open_perf_data,
                                               .read_samples = read_samples,
                                               .close = close_perf_data};
