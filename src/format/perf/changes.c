#include "format/perf/changes.h"

#include <sys/mman.h>

enum { MISC_BUILD_ID = 1 << 14, INODE_OR_BUILD_ID_BYTES = 24 };

// mmap  = pid:u32 tid:u32 start:u64 size:u64 offset:u64 path
// mmap2 has, before the path: (major:u32 minor:u32 inode:u64 generation:u64
//                              | id_size:u8 spare:3 id:20) prot:u32 flags:u32
static void decode_mapping(const struct perf_record *record, struct cursor *c,
                           struct event_log *log, struct space_event *ret)
{
    struct mapping_event *mapping = &ret->mapping;
    mapping->start = cursor_u64(c);
    mapping->size = cursor_u64(c);
    mapping->file_offset = cursor_u64(c);
    mapping->is_executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        struct cursor file = cursor_slice(c, INODE_OR_BUILD_ID_BYTES);
        if (record->misc & MISC_BUILD_ID) {
            uint8_t size = cursor_u8(&file);
            cursor_take(&file, 3);
            const uint8_t *bytes = cursor_take(&file, BUILD_ID_MAX_BYTES);
            mapping->build_id = build_id_from(bytes, bytes ? size : 0);
        } else {
            cursor_u64(&file);
            mapping->inode = cursor_u64(&file);
            mapping->inode_generation = cursor_u64(&file);
        }
        cursor_take(c, 8);
    }
    mapping->path = pool_text(&log->strings, cursor_string(c));
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        ret->pid = KERNEL_PID;
    else if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        mapping->is_executable = false; // not in the host's address space
}

// fork, exit = pid:u32 parent_pid:u32 tid:u32 parent_tid:u32 time:u64
static void decode_task(const struct perf_record *record, struct cursor *c, struct space_event *ret)
{
    ret->change = record->type == PERF_RECORD_FORK ? SPACE_FORK : SPACE_EXIT;
    ret->pid = cursor_u32(c);
    ret->parent.pid = cursor_u32(c);
    ret->tid = cursor_u32(c);
    ret->parent.tid = cursor_u32(c);
}

static bool decode_loss(const struct perf_record *record, struct event_log *log)
{
    struct cursor c = record->body;
    if (record->type == PERF_RECORD_LOST)
        cursor_u64(&c); // the event's id
    log->lost_samples = add_saturating(log->lost_samples, cursor_u64(&c));
    return !c.failed;
}

bool perf_decode_change(const struct perf_layouts *layouts, const struct perf_record *record,
                        uint64_t fallback_ns, struct event_log *log)
{
    struct cursor c = record->body;
    struct space_event change = {0};
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        change.change = SPACE_MAPPING;
        change.pid = cursor_u32(&c);
        change.tid = cursor_u32(&c);
        decode_mapping(record, &c, log, &change);
        break;
    case PERF_RECORD_COMM:
        change.change = record->misc & PERF_RECORD_MISC_COMM_EXEC ? SPACE_EXEC : SPACE_NAME;
        change.pid = cursor_u32(&c);
        change.tid = cursor_u32(&c);
        change.name = pool_text(&log->strings, cursor_string(&c));
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(record, &c, &change);
        break;
    case PERF_RECORD_LOST:
        return decode_loss(record, log);
    case PERF_RECORD_LOST_SAMPLES: {
        // perf 6.1 ends a file by telling, without a time, the total that LOST records have told.
        uint64_t time_ns = 1;
        perf_trailer_time(layouts, record, &time_ns);
        return (!time_ns && log->lost_samples) || decode_loss(record, log);
    }
    case PERF_RECORD_THROTTLE:
        log->throttles++;
        return true;
    default:
        return true;
    }
    if (c.failed)
        return false;
    if (!perf_trailer_time(layouts, record, &change.time_ns))
        change.time_ns = fallback_ns;
    vec_push(&log->changes, change);
    return true;
}
