// How perf's records are laid out, which each event's perf_event_attr decides. Serves files and the
// kernel's rings alike.
#pragma once

#include "base/map.h"
#include "event/log.h"
#include "event/sample.h"

#include <linux/perf_event.h>

// Record types that tools write, beyond the kernel's.
enum {
    RECORD_ATTR = 64,
    RECORD_OURS = 65, // retired, and skipped by perf whatever it holds
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_COMPRESSION = 27,
    FEATURE_CLOCK_PAIR = 29,
    FEATURE_SIMPLEPERF_FILE = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_SIMPLEPERF_FILE2 = 132,
    FEATURE_COUNT = 256,
};

enum { FILE_HEADER_BYTES = 104, RECORD_HEADER_BYTES = 8, RECORD_MAX_BYTES = UINT16_MAX };

// record = type:u32 misc:u16 size:u16 body; size counts the header too
struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

static inline size_t perf_record_size(const uint8_t *header, bool swap)
{
    return load_u16(header + offsetof(struct perf_event_header, size), swap);
}

// `bytes` must hold the whole record, whose size is at least RECORD_HEADER_BYTES.
static inline struct perf_record perf_record_at(const uint8_t *bytes, bool swap)
{
    size_t size = perf_record_size(bytes, swap);
    return (struct perf_record){
        load_u32(bytes, swap), load_u16(bytes + offsetof(struct perf_event_header, misc), swap),
        cursor_over(bytes + RECORD_HEADER_BYTES, size - RECORD_HEADER_BYTES, swap)};
}

static inline bool perf_record_is_of_kernel(const struct perf_record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

struct perf_layout {
    uint64_t sample_type, read_format, user_registers;
    uint64_t default_period;
    bool has_trailer, has_branch_index, has_branch_counters;
    // Where the leading fields of a sample's body are, or -1, and where they end.
    int ip_at, tid_at, time_at, id_at, period_at;
    int object_type_at; // in place of the address
    unsigned fixed_bytes;
};

// The layouts of all events of one recording. All zeros is an empty set.
struct perf_layouts {
    VEC(struct perf_layout) layouts; // parallel to event_log.types
    struct id_map type_of_id;
};

// Adds the event that `attr` describes to both `set` and `log`. Absent fields read as zero.
void perf_layouts_add(struct perf_layouts *set, struct cursor attr, struct event_log *log);
void perf_layouts_add_id(struct perf_layouts *set, uint64_t id, uint32_t type);
void perf_layouts_free(struct perf_layouts *set);

// Room to turn a sample's words around where the byte order is not the host's.
struct perf_scratch {
    uint64_t words[RECORD_MAX_BYTES / 8];
};

// False if the record is too short for its layout. A missing time is left 0.
// `scratch` may be NULL for records in the host's byte order.
bool perf_decode_sample(const struct perf_layouts *set, const struct perf_record *record,
                        struct perf_scratch *scratch, struct sample_event *ret);

// The time in the trailer of a kernel record that is no sample. False if there is none.
bool perf_trailer_time(const struct perf_layouts *set, const struct perf_record *record,
                       uint64_t *ret_ns);
