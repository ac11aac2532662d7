#include "format/recording/envelope.h"

#include "format/perf/layout.h"

#include <time.h>

// perf 6.1 refuses a larger attr, even if the rest is zeros.
enum { ATTR_BYTES = PERF_ATTR_SIZE_VER5, SECTION_BYTES = 16 };

static void put_attr(const struct event_log *log, const struct event_type *type, struct buffer *ret)
{
    struct perf_event_attr attr = {
        .type = type->perf_type,
        .size = ATTR_BYTES,
        .config = type->perf_config,
        .sample_period = type->rate,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       (event_has_object_types(type) ? PERF_SAMPLE_ADDR : 0) |
                       (type->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
                       (type->has_branches ? PERF_SAMPLE_BRANCH_STACK : 0),
        .branch_sample_type = type->has_branches ? PERF_SAMPLE_BRANCH_ANY : 0,
        .freq = type->is_frequency,
        .exclude_kernel = type->excludes_kernel,
        .exclude_user = type->excludes_user,
        .precise_ip = type->precision & 3,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = log->clocks.is_monotonic,
        .clockid = log->clocks.is_monotonic ? CLOCK_MONOTONIC : 0,
        .sample_stack_user = type->stack_copy_bytes, // though the copies are not kept
        .sample_max_stack = type->max_frames ? MIN(type->max_frames, UINT16_MAX) : UINT16_MAX,
    };
    buffer_bytes(ret, &attr, ATTR_BYTES);
}

static void put_section(struct buffer *ret, uint64_t offset, uint64_t size)
{
    buffer_u64(ret, offset);
    buffer_u64(ret, size);
}

// header, one id for each event, one attr for each event
void envelope_header(const struct event_log *log, struct buffer *ret)
{
    size_t count = log->types.count, entry_bytes = ATTR_BYTES + SECTION_BYTES;
    size_t attrs_at = FILE_HEADER_BYTES + 8 * count;
    buffer_append(ret, HOST_IS_BIG_ENDIAN ? "2ELIFREP" : "PERFILE2");
    buffer_u64(ret, FILE_HEADER_BYTES);
    buffer_u64(ret, entry_bytes);
    put_section(ret, attrs_at, count * entry_bytes);
    put_section(ret, attrs_at + count * entry_bytes, 0);
    buffer_zeros(ret, SECTION_BYTES + FEATURE_COUNT / 8);
    for (uint32_t type = 0; type < count; type++)
        buffer_u64(ret, envelope_id(type));
    for (uint32_t type = 0; type < count; type++) {
        put_attr(log, &log->types.items[type], ret);
        put_section(ret, FILE_HEADER_BYTES + 8 * type, 8);
    }
}

static void put_string(struct buffer *ret, const char *text)
{
    size_t length = text ? strlen(text) : 0, padded = (length / 8 + 1) * 8;
    buffer_u32(ret, (uint32_t)padded);
    buffer_bytes(ret, text, length);
    buffer_zeros(ret, padded - length);
}

static void put_event_names(const struct event_log *log, struct buffer *ret)
{
    buffer_u32(ret, (uint32_t)log->types.count);
    buffer_u32(ret, ATTR_BYTES);
    for (uint32_t type = 0; type < log->types.count; type++) {
        put_attr(log, &log->types.items[type], ret);
        buffer_u32(ret, 1);
        put_string(ret, log->types.items[type].name);
        buffer_u64(ret, envelope_id(type));
    }
}

uint64_t envelope_features(const struct event_log *log, uint64_t offset, struct buffer *ret)
{
    // version, zstd, level, ratio, mmap_len
    static const uint32_t compression[] = {1, 1, 1, 1, 2 * FRAME_MAX_BYTES};
    struct buffer sections[FEATURE_COMPRESSION + 1] = {0};
    put_string(&sections[FEATURE_HOST], log->host);
    put_string(&sections[FEATURE_KERNEL_RELEASE], log->kernel_release);
    put_string(&sections[FEATURE_ARCHITECTURE], architecture_name(log->architecture));
    buffer_u32(&sections[FEATURE_COMMAND], 1);
    put_string(&sections[FEATURE_COMMAND], log->command);
    put_event_names(log, &sections[FEATURE_EVENT_NAMES]);
    buffer_bytes(&sections[FEATURE_COMPRESSION], compression, sizeof compression);

    uint64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        bits |= (uint64_t)(sections[i].count > 0) << i;
    uint64_t sections_at = offset + (uint64_t)__builtin_popcountll(bits) * SECTION_BYTES;
    CLEANUP(buffer_free) struct buffer all = {0};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (sections[i].count)
            put_section(ret, sections_at + all.count, sections[i].count);
        buffer_bytes(&all, sections[i].items, sections[i].count);
        buffer_free(&sections[i]);
    }
    buffer_bytes(ret, all.items, all.count);
    return bits;
}
