#include "format/recording/reader.h"

#include "format/recording/markers.h"
#include "format/recording/named_frames.h"
#include "format/recording/parts.h"

#include <inttypes.h>

enum { MAX_PART_BYTES = 1 << 30 };

struct piece {
    uint16_t kind;
    uint8_t version;
    bool is_continued;
    struct cursor payload;
};

// False for another tool's use of the record type.
static bool read_piece(struct cursor body, struct piece *ret)
{
    const uint8_t *magic = cursor_take(&body, 4);
    if (!magic || memcmp(magic, RECORDING_MAGIC, 4) != 0)
        return false;
    ret->kind = cursor_u16(&body);
    ret->version = cursor_u8(&body);
    ret->is_continued = cursor_u8(&body);
    ret->payload = cursor_slice(&body, cursor_u32(&body));
    return true;
}

bool recording_announces_samples(struct cursor body)
{
    struct piece piece;
    return read_piece(body, &piece) && piece.kind == PART_SAMPLES_FOLLOW;
}

// The feature sections say the same to perf, but only a finished recording has them.
// description = architecture host kernel_release command wall_minus_clock has_times:u8 count name*
//               [began [may_lack_roots:u8]]
static void read_description(struct cursor *c, struct event_log *log)
{
    log->architecture = architecture_from_name(cursor_string(c));
    log->host = optional_string(c, log);
    log->kernel_release = optional_string(c, log);
    log->command = optional_string(c, log);
    log->wall_minus_clock_ns = cursor_varint(c);
    log->has_times = cursor_u8(c);
    uint64_t count = cursor_varint(c);
    for (size_t i = 0; i < MIN(count, log->types.count); i++)
        log->types.items[i].name = pool_text(&log->strings, cursor_string(c));
    if (count == log->types.count && cursor_left(c))
        log->began_ns = cursor_varint(c);
    if (count == log->types.count && cursor_left(c))
        log->may_lack_roots = cursor_u8(c);
}

static bool read_part(struct recording_reader *reader, enum part_kind kind, struct cursor c)
{
    struct event_log *log = reader->log;
    switch (kind) {
    case PART_FORMAT:
        reader->version = cursor_varint(&c);
        log->is_self_contained = true;
        break;
    case PART_DESCRIPTION:
        read_description(&c, log);
        break;
    case PART_CODE:
        return stored_code_read(&reader->code, c, CODE_LOAD, reader->name, log);
    case PART_CODE_END:
        return stored_code_read(&reader->code, c, CODE_UNLOAD, reader->name, log);
    case PART_SYMBOLS:
        vec_push(&log->stored_symbols,
                 (struct stored_symbols){arena_copy(&log->arena, c.data, c.end), c.end});
        break;
    case PART_MARKERS:
        return stored_markers_read(c, log);
    case PART_NAMED_FRAMES:
        return stored_frames_read(c, log);
    case PART_FRAME_DETAILS:
        return stored_frame_details_read(c, log);
    case PART_OBJECT_TYPES:
        while (cursor_left(&c) && !c.failed) {
            struct object_type type = {.id = cursor_varint(&c)};
            type.name = pool_text(&log->strings, cursor_string(&c));
            vec_push(&log->object_types, type);
        }
        break;
    case PART_CLOCK_PAIR: {
        struct clock_pair pair = {.tsc = cursor_varint(&c)};
        pair.time_ns = cursor_varint(&c);
        if (!c.failed)
            vec_push(&log->clocks.pairs, pair);
        break;
    }
    case PART_SCRIPT: {
        struct process_script script = {.pid = (uint32_t)cursor_varint(&c)};
        script.time_ns = cursor_varint(&c);
        script.path = pool_text(&log->strings, cursor_string(&c));
        if (!c.failed)
            vec_push(&log->scripts, script);
        break;
    }
    case PART_NOTE:
        vec_push(&log->notes, pool_text(&log->strings, cursor_string(&c)));
        break;
    case PART_END:
        reader->has_end = true;
        break;
    default:
        break;
    }
    return !c.failed;
}

bool recording_read(struct recording_reader *reader, struct cursor body)
{
    struct piece piece;
    if (!read_piece(body, &piece))
        return true;
    if (piece.version != PART_VERSION) {
        reader->has_skipped_part = true;
        return true;
    }
    struct buffer *continued = &reader->continued;
    if (piece.payload.failed || continued->count > MAX_PART_BYTES) {
        continued->count = 0;
        return false;
    }
    if (piece.is_continued || continued->count) {
        buffer_bytes(continued, piece.payload.data, piece.payload.end);
        if (piece.is_continued)
            return true;
        piece.payload = cursor_over(continued->items, continued->count, false);
        continued->count = 0;
    }
    return read_part(reader, piece.kind, piece.payload);
}

static int by_pid(const void *left, const void *right)
{
    const struct process_script *a = left, *b = right;
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->time_ns, b->time_ns);
}

bool recording_reader_finish(struct recording_reader *reader, struct warnings *warnings,
                             struct error *err)
{
    stored_code_finish(&reader->code);
    vec_sort(&reader->log->scripts, by_pid);
    buffer_free(&reader->continued);
    if (reader->version > RECORDING_FORMAT_VERSION)
        return fail(err, ERR_UNSUPPORTED,
                    "%s: a recording of format %" PRIu64
                    ", and this jitsight reads up to format %d; use a newer one",
                    reader->name, reader->version, RECORDING_FORMAT_VERSION);
    if (reader->has_skipped_part) {
        warn_of(warnings,
                "%s: has parts of a version that this jitsight cannot read; use a newer one",
                reader->name);
        // As a note, it stays with whatever `pack` or `merge` makes of the rest.
        vec_push(&reader->log->notes,
                 "Parts of an unknown version were skipped, so names or markers may be missing.");
    }
    if (reader->log->is_self_contained && !reader->has_end)
        warn_of(warnings,
                "%s: the recording is unfinished, so its last moments may be missing; "
                "`jitsight pack` makes it whole for perf",
                reader->name);
    return true;
}
