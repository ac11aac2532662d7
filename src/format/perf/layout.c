#include "format/perf/layout.h"

#include "format/perf/event_names.h"

#include <time.h>

// Newer than some kernel headers.
enum { FORMAT_LOST = 1 << 4, BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };

enum attr_flag {
    FLAG_EXCLUDE_USER = 4,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQUENCY = 10,
    FLAG_PRECISION = 15,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_USE_CLOCKID = 25,
};

#define ATTR_AT(field) offsetof(struct perf_event_attr, field)
enum { FLAGS_AT = ATTR_AT(read_format) + sizeof(uint64_t) }; // bit fields have no offset
enum { ATTR_KNOWN_BYTES = 128, KERNEL_DEFAULT_MAX_FRAMES = 127 };

// A big-endian compiler fills bit fields from the top.
static unsigned bit_field(uint64_t word, bool is_big_endian, unsigned first, unsigned width)
{
    return (word >> (is_big_endian ? 64 - first - width : first)) & ((1u << width) - 1);
}

// Where the next field of a sample is, or -1 if samples lack it.
static int place(struct perf_layout *layout, uint64_t field)
{
    if (!(layout->sample_type & field))
        return -1;
    layout->fixed_bytes += 8;
    return (int)layout->fixed_bytes - 8;
}

static void place_leading_fields(struct perf_layout *layout)
{
    int identifier_at = place(layout, PERF_SAMPLE_IDENTIFIER);
    layout->ip_at = place(layout, PERF_SAMPLE_IP);
    layout->tid_at = place(layout, PERF_SAMPLE_TID);
    layout->time_at = place(layout, PERF_SAMPLE_TIME);
    layout->object_type_at = place(layout, PERF_SAMPLE_ADDR);
    int id_at = place(layout, PERF_SAMPLE_ID);
    place(layout, PERF_SAMPLE_STREAM_ID);
    place(layout, PERF_SAMPLE_CPU);
    layout->period_at = place(layout, PERF_SAMPLE_PERIOD);
    layout->id_at = identifier_at >= 0 ? identifier_at : id_at;
}

void perf_layouts_add(struct perf_layouts *set, struct cursor attr, struct event_log *log)
{
    uint8_t bytes[ATTR_KNOWN_BYTES] = {0};
    memcpy(bytes, attr.data + attr.pos, MIN(cursor_left(&attr), sizeof bytes));
    bool swap = attr.swap, big = swap != HOST_IS_BIG_ENDIAN;
    uint64_t flags = load_u64(bytes + FLAGS_AT, swap),
             branch_type = load_u64(bytes + ATTR_AT(branch_sample_type), swap);

    struct perf_layout layout = {
        .sample_type = load_u64(bytes + ATTR_AT(sample_type), swap),
        .read_format = load_u64(bytes + ATTR_AT(read_format), swap),
        .user_registers = load_u64(bytes + ATTR_AT(sample_regs_user), swap),
        .has_trailer = bit_field(flags, big, FLAG_SAMPLE_ID_ALL, 1),
        .has_branch_index = branch_type & BRANCH_HW_INDEX,
        .has_branch_counters = branch_type & BRANCH_COUNTERS,
    };
    place_leading_fields(&layout);
    struct event_type type = {
        .perf_type = load_u32(bytes, swap),
        .perf_config = load_u64(bytes + ATTR_AT(config), swap),
        .rate = load_u64(bytes + ATTR_AT(sample_period), swap),
        .is_frequency = bit_field(flags, big, FLAG_FREQUENCY, 1),
        .excludes_user = bit_field(flags, big, FLAG_EXCLUDE_USER, 1),
        .excludes_kernel = bit_field(flags, big, FLAG_EXCLUDE_KERNEL, 1),
        .precision = (uint8_t)bit_field(flags, big, FLAG_PRECISION, 2),
        .has_stacks = layout.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
        .has_branches = layout.sample_type & PERF_SAMPLE_BRANCH_STACK,
        .stack_copy_bytes = load_u32(bytes + ATTR_AT(sample_stack_user), swap),
        .max_frames = load_u16(bytes + ATTR_AT(sample_max_stack), swap),
    };
    bool is_written =
        type.perf_type == PERF_TYPE_SOFTWARE && type.perf_config == PERF_COUNT_SW_BPF_OUTPUT;
    if (!is_written && type.perf_type != IMPORTED_EVENT_TYPE)
        layout.object_type_at = -1;
    if (!type.max_frames)
        type.max_frames = KERNEL_DEFAULT_MAX_FRAMES;
    type.name = perf_event_name(&type, &log->strings);
    layout.default_period = MAX(type.is_frequency ? event_interval_ns(&type) : type.rate, 1);

    if (!set->layouts.count) {
        log->has_times = layout.time_at >= 0;
        log->clocks.is_monotonic = log->has_times && bit_field(flags, big, FLAG_USE_CLOCKID, 1) &&
                                   load_u32(bytes + ATTR_AT(clockid), swap) == CLOCK_MONOTONIC;
    }
    vec_push(&set->layouts, layout);
    vec_push(&log->types, type);
}

void perf_layouts_add_id(struct perf_layouts *set, uint64_t id, uint32_t type)
{
    *id_map_slot(&set->type_of_id, id) = type;
}

void perf_layouts_free(struct perf_layouts *set)
{
    vec_free(&set->layouts);
    id_map_free(&set->type_of_id);
}

// perf gives the records that it makes up the id 0, and reads them as the first event's.
static uint32_t type_at(const struct perf_layouts *set, const struct cursor *body, size_t id_at)
{
    if (set->layouts.count == 1 || body->end < 8 || id_at > body->end - 8)
        return 0;
    uint32_t type = id_map_get(&set->type_of_id, load_u64(body->data + id_at, body->swap));
    return type == NO_ID ? 0 : type;
}

static void skip_counter_values(struct cursor *c, uint64_t format)
{
    unsigned times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    unsigned words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
    uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;
    cursor_take_array(c, times, 8);
    cursor_take_array(c, counters, words_each * 8);
}

static inline struct words take_words(struct cursor *c, uint64_t count,
                                      struct perf_scratch *scratch)
{
    // Each word keeps its own place in the scratch, so that several arrays fit side by side.
    size_t first = c->pos / 8;
    const uint8_t *bytes = cursor_take_array(c, count, 8);
    if (!bytes)
        return (struct words){0};
    if (!c->swap || !scratch)
        return (struct words){bytes, (uint32_t)count};
    for (size_t i = 0; i < count; i++)
        scratch->words[first + i] = load_u64(bytes + 8 * i, true);
    return words_over(scratch->words + first, count);
}

static void decode_branches(const struct perf_layout *layout, struct cursor *c,
                            struct perf_scratch *scratch, struct sample_event *ret)
{
    uint64_t count = MIN(cursor_u64(c), UINT32_MAX);
    if (layout->has_branch_index)
        cursor_u64(c);
    size_t first = c->pos / 8;
    ret->branches = take_words(c, count * BRANCH_WORDS, scratch);
    if (c->swap && scratch)
        for (size_t i = first + 2; i < first + ret->branches.count; i += BRANCH_WORDS)
            scratch->words[i] = bit_field(scratch->words[i], !HOST_IS_BIG_ENDIAN, 0, 1);
    if (layout->has_branch_counters)
        cursor_take_array(c, count, 8);
}

static void decode_user_state(const struct perf_layout *layout, struct cursor *c,
                              struct perf_scratch *scratch, struct sample_event *ret)
{
    uint64_t abi = layout->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(c) : 0;
    if (abi) {
        ret->register_abi = abi == PERF_SAMPLE_REGS_ABI_32 ? REGISTERS_32 : REGISTERS_64;
        ret->register_mask = layout->user_registers;
        ret->registers = take_words(c, __builtin_popcountll(layout->user_registers), scratch);
    }
    uint64_t room = layout->sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(c) : 0;
    if (room) {
        ret->stack = cursor_take(c, room);
        uint64_t used = cursor_u64(c);
        ret->stack_bytes = (uint32_t)MIN(used, room);
    }
}

static enum cpu_mode mode_of(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_KERNEL:
        return MODE_KERNEL;
    case PERF_RECORD_MISC_USER:
    case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
        return MODE_USER;
    default:
        return MODE_OTHER;
    }
}

// sample = leading fields, counter values, call chain, raw data, branches, user registers, user
// stack, and further fields that we do not need
bool perf_decode_sample(const struct perf_layouts *set, const struct perf_record *record,
                        struct perf_scratch *scratch, struct sample_event *ret)
{
    if (!set->layouts.count)
        return false;
    struct cursor c = record->body;
    uint32_t type = type_at(set, &c, (size_t)set->layouts.items[0].id_at);
    const struct perf_layout *layout = &set->layouts.items[type];
    const uint8_t *fixed = cursor_take(&c, layout->fixed_bytes);
    if (!fixed)
        return false;

    // A copy, since the compiler would clear so large a structure with a slow string instruction.
    static const struct sample_event plain = {.count = 1};
    *ret = plain;
    ret->type = type;
    ret->mode = mode_of(record->misc);
    ret->period = layout->period_at >= 0 ? load_u64(fixed + layout->period_at, c.swap)
                                         : layout->default_period;
    if (layout->ip_at >= 0)
        ret->ip = load_u64(fixed + layout->ip_at, c.swap);
    if (layout->tid_at >= 0) {
        ret->pid = load_u32(fixed + layout->tid_at, c.swap);
        ret->tid = load_u32(fixed + layout->tid_at + 4, c.swap);
    }
    if (layout->time_at >= 0)
        ret->time_ns = load_u64(fixed + layout->time_at, c.swap);
    if (layout->object_type_at >= 0)
        ret->object_type = load_u64(fixed + layout->object_type_at, c.swap);
    if (layout->sample_type & PERF_SAMPLE_READ)
        skip_counter_values(&c, layout->read_format);
    if (layout->sample_type & PERF_SAMPLE_CALLCHAIN)
        ret->chain = take_words(&c, cursor_u64(&c), scratch);
    if (layout->sample_type & PERF_SAMPLE_RAW)
        cursor_take(&c, cursor_u32(&c));
    if (layout->sample_type & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(layout, &c, scratch, ret);
    decode_user_state(layout, &c, scratch, ret);
    return !c.failed;
}

static size_t bytes_of_fields(uint64_t sample_type, uint64_t fields)
{
    return 8 * (size_t)__builtin_popcountll(sample_type & fields);
}

// trailer = those of tid, time, id, stream id, cpu and identifier that samples have
bool perf_trailer_time(const struct perf_layouts *set, const struct perf_record *record,
                       uint64_t *ret_ns)
{
    if (!set->layouts.count)
        return false;
    const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    const struct cursor *body = &record->body;
    uint64_t fields = set->layouts.items[0].sample_type;
    size_t id_from_end = fields & PERF_SAMPLE_IDENTIFIER ? 8 : bytes_of_fields(fields, from_id);
    const struct perf_layout *layout =
        &set->layouts.items[type_at(set, body, body->end - id_from_end)];
    size_t time_from_end =
        bytes_of_fields(layout->sample_type, PERF_SAMPLE_TIME | from_id | PERF_SAMPLE_IDENTIFIER);
    if (!layout->has_trailer || layout->time_at < 0 || time_from_end > body->end)
        return false;
    *ret_ns = load_u64(body->data + body->end - time_from_end, body->swap);
    return true;
}
