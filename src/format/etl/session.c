#include "format/etl/session.h"

#include "base/text.h"
#include "format/etl/buffers.h"
#include "format/etl/etl.h"

#include <inttypes.h>

enum { CLOCK_QPC = 1, CLOCK_SYSTEM_TIME = 2, CLOCK_CYCLES = 3 };
enum { MODE_CIRCULAR = 0x2, MODE_NEW_FILE = 0x8, TIME_ZONE_BYTES = 176 };

#define WINDOWS_RELEASE "Windows "

bool log_is_from_windows(const struct event_log *log)
{
    return log->kernel_release && starts_with(log->kernel_release, WINDOWS_RELEASE);
}

// The first event has a full kernel header, group 0 and type 0.
bool etl_recognize(const struct mapped_file *file)
{
    if (file->size < BUFFER_HEADER_BYTES + 8)
        return false;
    const uint8_t *event = file->data + BUFFER_HEADER_BYTES;
    return !event[1] && (event[2] == 1 || event[2] == 2) && event[3] == 0xc0 && !event[6] &&
           !event[7] && memcmp(file->data, "PERFILE2", 8) != 0;
}

struct logfile_header {
    uint8_t major, minor;
    uint32_t build, mode, megahertz, clock;
    uint64_t start_filetime;
};

// buffer_size:u32 major:u8 minor:u8 u16 build:u32 cpus:u32 end:u64 resolution:u32 max_size:u32
// mode:u32 buffers:u32 u32 pointer_size:u32 lost_events:u32 megahertz:u32 pointer pointer
// time_zone boot:u64 qpc_per_second:u64 start:u64 clock:u32 lost_buffers:u32
static struct logfile_header read_logfile(struct etl_event *event, struct etl_session *session)
{
    struct cursor *c = &event->payload;
    struct logfile_header header;
    cursor_take(c, 4);
    header.major = cursor_u8(c);
    header.minor = cursor_u8(c);
    cursor_take(c, 2);
    header.build = cursor_u32(c);
    cursor_take(c, 20);
    header.mode = cursor_u32(c);
    session->buffer_count = cursor_u32(c);
    cursor_take(c, 8);
    session->lost_events = cursor_u32(c);
    header.megahertz = cursor_u32(c);
    cursor_take(c, 2 * event->pointer_bytes + TIME_ZONE_BYTES + 8);
    session->qpc_per_second = cursor_u64(c);
    header.start_filetime = cursor_u64(c);
    header.clock = cursor_u32(c);
    session->lost_buffers = cursor_u32(c);
    if (header.mode & (MODE_CIRCULAR | MODE_NEW_FILE)) // they count what the file no longer holds
        session->buffer_count = 0;
    return header;
}

static bool choose_clock(const struct logfile_header *header, struct etl_session *session)
{
    if (session->qpc_per_second > MAX_TICKS_PER_SECOND)
        session->qpc_per_second = 0;
    if (header->clock == CLOCK_SYSTEM_TIME) {
        session->ticks_per_second = FILETIME_PER_SECOND;
        session->first_ticks = FILETIME_OF_1970;
    } else if (header->clock == CLOCK_CYCLES) {
        session->ticks_per_second = header->megahertz * UINT64_C(1000000);
    } else if (header->clock <= CLOCK_QPC) {
        session->ticks_per_second = session->qpc_per_second;
        session->is_on_qpc = true;
    }
    return session->ticks_per_second && session->ticks_per_second <= MAX_TICKS_PER_SECOND;
}

bool etl_session_read(struct source *source, struct etl_session *ret, struct error *err)
{
    struct cursor content = cursor_over(source->file.data + BUFFER_HEADER_BYTES,
                                        source->file.size - BUFFER_HEADER_BYTES, ETL_SWAP);
    struct etl_event event;
    struct logfile_header header = {0};
    *ret = (struct etl_session){0};
    bool is_there = etl_event_read(&content, &event) == EVENT_READ;
    if (is_there)
        header = read_logfile(&event, ret);
    if (!is_there || event.payload.failed)
        return fail_at(err, ERR_TRUNCATED, source->name, BUFFER_HEADER_BYTES,
                       "the trace's header is cut short");
    if (!choose_clock(&header, ret))
        return fail_at(err, ERR_MALFORMED, source->name, BUFFER_HEADER_BYTES,
                       "the trace's header states no usable clock (type %" PRIu32 ", %" PRIu64
                       " Hz)",
                       header.clock, ret->ticks_per_second);

    struct event_log *log = &source->log;
    log->architecture = event.pointer_bytes == 8 ? ARCH_X86_64 : ARCH_X86;
    log->kernel_release = pool_format(&log->strings, WINDOWS_RELEASE "%u.%u.%" PRIu32, header.major,
                                      header.minor, header.build);
    log->has_times = true;
    log->clocks.qpc_per_second = ret->is_on_qpc ? ret->qpc_per_second : 0;
    uint64_t unix_ns = ticks_to_ns(subtract_saturating(header.start_filetime, FILETIME_OF_1970),
                                   FILETIME_PER_SECOND);
    log->wall_minus_clock_ns = subtract_saturating(unix_ns, session_ns(ret, event.ticks));
    return true;
}
