#include "sampler/perf/cpu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    // A sample without its copy of the stack: the registers, and a chain of the usual depth.
    PLAIN_RECORD_BYTES = 2048,
    // The two events that sample one thread fire this close together.
    TWIN_NS = 20000,
};

static bool open_ring(struct cpu_ring *ring, const struct perf_attrs *attrs, uint32_t number,
                      size_t bytes)
{
    struct perf_event_attr holder = perf_idle_attr();
    holder.watermark = 1;
    holder.wakeup_watermark = (uint32_t)(bytes / 4);
    ring->record_bytes = PLAIN_RECORD_BYTES;
    ring->fd = perf_attrs_open(attrs, holder, 0, number);
    if (ring->fd < 0)
        return false;
    if (ring_map(&ring->ring, ring->fd, bytes))
        return true;
    errno = ENOMEM;
    return false;
}

bool perf_cpu_open(struct perf_cpu *cpu, const struct perf_attrs *attrs, uint32_t number,
                   size_t ring_bytes, size_t backup_bytes)
{
    *cpu = (struct perf_cpu){.number = number, .backup.fd = -1};
    if (open_ring(&cpu->main, attrs, number, ring_bytes) &&
        (!attrs->has_backup || open_ring(&cpu->backup, attrs, number, backup_bytes)))
        return true;
    int error = errno;
    perf_cpu_close(cpu);
    errno = error;
    return false;
}

void perf_cpu_close(struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        close_descriptor(&event->fd);
    vec_free(&cpu->events);
    vec_each (fd, &cpu->switch_fds)
        close_descriptor(fd);
    vec_free(&cpu->switch_fds);
    ring_unmap(&cpu->main.ring);
    ring_unmap(&cpu->backup.ring);
    close_descriptor(&cpu->main.fd);
    close_descriptor(&cpu->backup.fd);
    id_map_free(&cpu->type_of_id);
    id_map_free(&cpu->heard_id);
}

static int add_switches(struct perf_cpu *cpu, const struct perf_attrs *attrs, pid_t tid)
{
    int fd = perf_attrs_open(attrs, attrs->switches, tid, cpu->number);
    if (fd < 0)
        return errno;
    vec_push(&cpu->switch_fds, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->main.fd) == 0 ? 0 : errno;
}

int perf_cpu_add_events(struct perf_cpu *cpu, const struct perf_attrs *attrs, pid_t tid)
{
    int first_error = 0;
    for (uint32_t type = 0; type < attrs->events.count + attrs->has_backup; type++) {
        bool is_backup = type == attrs->events.count;
        struct perf_event_attr attr = is_backup ? attrs->backup : attrs->events.items[type];
        struct cpu_ring *ring = is_backup ? &cpu->backup : &cpu->main;
        ring->record_bytes = MAX(ring->record_bytes, PLAIN_RECORD_BYTES + attr.sample_stack_user);
        struct cpu_event event = {perf_attrs_open(attrs, attr, tid, cpu->number), type};
        if (event.fd >= 0 && ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
            ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) == 0) {
            vec_push(&cpu->events, event);
            *id_map_slot(&cpu->type_of_id, event.id) = type;
        } else {
            first_error = first_error ? first_error : errno;
            close_descriptor(&event.fd);
        }
    }
    return first_error || !attrs->has_switches ? first_error : add_switches(cpu, attrs, tid);
}

void perf_cpu_enable(const struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_cpu_disable(const struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct draining {
    struct perf_cpu *cpu;
    struct record_sink sink;
};

// sample = header id:u64 ip:u64 pid:u32 tid:u32 time:u64 ...
static uint64_t sample_time_ns(const uint8_t *record)
{
    return load_u64(record + RECORD_HEADER_BYTES + 24, false);
}

// lost = header id:u64 count:u64
static uint64_t lost_count(const uint8_t *record)
{
    bool tells = load_u32(record, false) == PERF_RECORD_LOST;
    return tells ? load_u64(record + RECORD_HEADER_BYTES + 8, false) : 0;
}

static void take_from_main(void *context, const uint8_t *record)
{
    const struct draining *draining = context;
    struct perf_cpu *cpu = draining->cpu;
    if (load_u32(record, false) == PERF_RECORD_SAMPLE)
        cpu->last_sample_ns = sample_time_ns(record);
    cpu->main.told_lost += lost_count(record);
    if (!lost_count(record) || !cpu->backup.ring.control)
        draining->sink.take(draining->sink.context, record);
}

static bool is_in_gap(const struct perf_cpu *cpu, uint64_t time_ns)
{
    for (size_t i = 0; i < COUNT_OF(cpu->gaps); i++)
        if (time_ns > cpu->gaps[i].start_ns && time_ns < cpu->gaps[i].end_ns)
            return true;
    return false;
}

static void take_from_backup(void *context, const uint8_t *record)
{
    const struct draining *draining = context;
    uint32_t kind = load_u32(record, false);
    draining->cpu->backup.told_lost += lost_count(record);
    if (kind == PERF_RECORD_SAMPLE ? is_in_gap(draining->cpu, sample_time_ns(record))
                                   : kind != PERF_RECORD_THROTTLE)
        draining->sink.take(draining->sink.context, record);
}

// Returns whether it was full.
static bool drain_ring(struct cpu_ring *ring, uint64_t end, struct record_sink sink)
{
    size_t free_bytes = ring_drain(&ring->ring, end, sink);
    if (free_bytes == ring->ring.data_bytes)
        return false;
    return ring->was_full = free_bytes < ring->record_bytes;
}

void perf_cpu_drain(struct perf_cpu *cpu, struct record_sink sink)
{
    struct draining draining = {.cpu = cpu, .sink = sink};
    // This thread may be held up anywhere below, and of later samples nothing would tell whether
    // the main ring has them.
    uint64_t backup_end = cpu->backup.ring.control ? ring_head(&cpu->backup.ring) : 0;
    bool was_full =
        drain_ring(&cpu->main, RING_ALL, (struct record_sink){take_from_main, &draining});
    cpu->gaps[1] = cpu->gaps[0];
    cpu->gaps[0] = (struct ring_gap){.start_ns = cpu->last_sample_ns + TWIN_NS,
                                     .end_ns = was_full ? monotonic_now_ns() : 0};
    if (cpu->backup.ring.control)
        drain_ring(&cpu->backup, backup_end, (struct record_sink){take_from_backup, &draining});
}

// A ring tells what it lost before the next record that fits, so never of an overflow at the end.
static bool ends_in_overflow(const struct cpu_ring *ring)
{
    size_t free_bytes = ring_free_bytes(&ring->ring);
    return free_bytes == ring->ring.data_bytes ? ring->was_full : free_bytes < ring->record_bytes;
}

// An event's own count of lost samples has that overflow too, but some kernels add to it the ticks
// that their timer missed. So it serves for overflows only where the ring's word is not the last.
static struct losses losses_of_ring(const struct cpu_ring *ring, uint64_t counted)
{
    if (ends_in_overflow(ring))
        return (struct losses){.samples = MAX(counted, ring->told_lost)};
    return (struct losses){.samples = ring->told_lost,
                           .missed_ticks = subtract_saturating(counted, ring->told_lost)};
}

struct losses perf_cpu_losses(const struct perf_cpu *cpu, const struct perf_attrs *attrs)
{
    uint64_t counted = 0, count_and_lost[2];
    vec_each (event, &cpu->events)
        if ((!attrs->has_backup || event->type == attrs->events.count) &&
            read(event->fd, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost)
            counted += count_and_lost[1];
    return losses_of_ring(attrs->has_backup ? &cpu->backup : &cpu->main, counted);
}

// sample = header id:u64 ip:u64 pid:u32 tid:u32 ...
// other  = header ... pid:u32 tid:u32 time:u64 id:u64
bool perf_cpu_is_duplicate(struct perf_cpu *cpu, const uint8_t *record)
{
    uint32_t kind = load_u32(record, false);
    if (!cpu->may_have_duplicates || kind == PERF_RECORD_LOST)
        return false;
    const uint8_t *at_id = record + (kind == PERF_RECORD_SAMPLE ? RECORD_HEADER_BYTES
                                                                : load_u16(record + 6, false) - 8u);
    uint64_t id = load_u64(at_id, false);
    uint32_t tid = load_u32(kind == PERF_RECORD_SAMPLE ? at_id + 20 : at_id - 12, false);
    uint32_t *heard =
        id_map_slot(&cpu->heard_id, key_of_pair(tid, id_map_get(&cpu->type_of_id, id)));
    if (*heard == NO_ID)
        *heard = (uint32_t)id;
    return *heard != (uint32_t)id;
}

void perf_cpu_forget_thread(struct perf_cpu *cpu, uint32_t tid, size_t type_count)
{
    for (uint32_t type = 0; type < type_count; type++)
        if (id_map_get(&cpu->heard_id, key_of_pair(tid, type)) != NO_ID)
            *id_map_slot(&cpu->heard_id, key_of_pair(tid, type)) = NO_ID;
}
