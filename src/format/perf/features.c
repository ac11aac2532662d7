// The feature sections of a perf.data: what it says of the machine, the events and the binaries.
#include "base/buffer.h"
#include "format/perf/header.h"
#include "format/perf/simpleperf.h"

enum { MISC_BUILD_ID_SIZE = 1 << 15 };

// string = padded_length:u32 bytes
static const char *read_string(struct cursor *c, struct event_log *log)
{
    struct cursor bytes = cursor_slice(c, cursor_u32(c));
    const char *text = (const char *)bytes.data;
    return pool_slice(&log->strings, text, strnlen(text, bytes.end));
}

// build id = pid:i32 id:20 size:u8 spare:3 path
bool perf_read_build_id(const struct perf_record *record, struct event_log *log)
{
    struct cursor c = record->body;
    cursor_u32(&c);
    const uint8_t *id = cursor_take(&c, BUILD_ID_MAX_BYTES + 4);
    const char *path = cursor_string(&c);
    if (c.failed)
        return false;
    size_t size = record->misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_MAX_BYTES] : BUILD_ID_MAX_BYTES;
    struct listed_build_id listed = {
        .path = pool_text(&log->strings, path),
        .build_id = build_id_from(id, size),
        .is_kernel = perf_record_is_of_kernel(record),
    };
    if (!build_id_equal(&listed.build_id, &(struct build_id){0}))
        vec_push(&log->build_ids, listed);
    return true;
}

static void read_build_ids(struct cursor *c, struct event_log *log)
{
    while (cursor_left(c) >= RECORD_HEADER_BYTES) {
        size_t size = perf_record_size(c->data + c->pos, c->swap);
        const uint8_t *bytes = cursor_take(c, size < RECORD_HEADER_BYTES ? UINT64_MAX : size);
        if (bytes) {
            struct perf_record record = perf_record_at(bytes, c->swap);
            c->failed = !perf_read_build_id(&record, log);
        }
    }
}

static void read_command(struct cursor *c, struct event_log *log)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    for (uint32_t words = cursor_u32(c); words && !c->failed; words--)
        buffer_format(&line, "%s%s", line.count ? " " : "", read_string(c, log));
    log->command = pool_text(&log->strings, buffer_text(&line));
}

// count:u32 attr_size:u32 (attr id_count:u32 name ids)*
static void read_event_names(struct cursor *c, const struct perf_layouts *layouts,
                             struct event_log *log)
{
    uint32_t count = cursor_u32(c), attr_bytes = cursor_u32(c);
    for (uint32_t i = 0; i < count && !c->failed; i++) {
        cursor_take(c, attr_bytes);
        uint32_t id_count = cursor_u32(c);
        const char *name = read_string(c, log);
        const uint8_t *ids = cursor_take_array(c, id_count, 8);
        uint32_t type =
            ids && id_count ? id_map_get(&layouts->type_of_id, load_u64(ids, c->swap)) : i;
        if (!c->failed && *name && type < log->types.count)
            log->types.items[type].name = name;
    }
}

// version:u32 clock:u32 wall_ns:u64 clock_ns:u64
static void read_clock_pair(struct cursor *c, struct event_log *log)
{
    cursor_u64(c);
    uint64_t wall_ns = cursor_u64(c), clock_ns = cursor_u64(c);
    if (!c->failed)
        log->wall_minus_clock_ns = wall_ns - clock_ns;
}

bool perf_read_feature(unsigned feature, struct cursor section, const struct perf_layouts *layouts,
                       struct event_log *log)
{
    struct cursor *c = &section;
    if (!cursor_left(c))
        return true;
    switch (feature) {
    case FEATURE_BUILD_IDS:
        read_build_ids(c, log);
        break;
    case FEATURE_HOST:
        log->host = read_string(c, log);
        break;
    case FEATURE_KERNEL_RELEASE:
        log->kernel_release = read_string(c, log);
        break;
    case FEATURE_ARCHITECTURE:
        log->architecture = architecture_from_name(read_string(c, log));
        break;
    case FEATURE_COMMAND:
        read_command(c, log);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(c, layouts, log);
        break;
    case FEATURE_CLOCK_PAIR:
        read_clock_pair(c, log);
        break;
    case FEATURE_SIMPLEPERF_FILE:
        simpleperf_read_files(c, log);
        break;
    case FEATURE_SIMPLEPERF_FILE2:
        simpleperf_read_files2(c, log);
        break;
    case FEATURE_SIMPLEPERF_META:
        simpleperf_read_meta(c, log);
        break;
    default:
        break;
    }
    return !c->failed;
}
