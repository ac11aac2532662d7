#include "record/perf_cpu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool perf_cpu_open(struct perf_cpu *cpu, const struct perf_attrs *attrs, uint32_t number,
                   size_t ring_bytes)
{
    struct perf_event_attr holder = perf_idle_attr();
    holder.watermark = 1;
    holder.wakeup_watermark = (uint32_t)(ring_bytes / 4);
    *cpu =
        (struct perf_cpu){.number = number, .ring_fd = perf_attrs_open(attrs, holder, 0, number)};
    if (cpu->ring_fd < 0)
        return false;
    if (ring_map(&cpu->ring, cpu->ring_fd, ring_bytes))
        return true;
    close_descriptor(&cpu->ring_fd);
    errno = ENOMEM;
    return false;
}

void perf_cpu_close(struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        close_descriptor(&event->fd);
    vec_free(&cpu->events);
    ring_unmap(&cpu->ring);
    close_descriptor(&cpu->ring_fd);
    id_map_free(&cpu->type_of_id);
    id_map_free(&cpu->heard_id);
}

int perf_cpu_add_events(struct perf_cpu *cpu, const struct perf_attrs *attrs, pid_t tid)
{
    int first_error = 0;
    for (uint32_t type = 0; type < attrs->events.count; type++) {
        struct cpu_event event = {
            perf_attrs_open(attrs, attrs->events.items[type], tid, cpu->number), type};
        if (event.fd >= 0 && ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring_fd) == 0 &&
            ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) == 0) {
            vec_push(&cpu->events, event);
            *id_map_slot(&cpu->type_of_id, event.id) = type;
        } else {
            first_error = first_error ? first_error : errno;
            close_descriptor(&event.fd);
        }
    }
    return first_error;
}

void perf_cpu_enable(const struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t perf_cpu_disable(const struct perf_cpu *cpu)
{
    uint64_t lost = 0;
    vec_each (event, &cpu->events) {
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
        uint64_t count_and_lost[2];
        if (read(event->fd, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost)
            lost += count_and_lost[1];
    }
    return lost;
}

// sample = header id:u64 ip:u64 pid:u32 tid:u32 ...
// other  = header ... pid:u32 tid:u32 time:u64 id:u64
size_t record_id_offset(const uint8_t *record)
{
    return load_u32(record, false) == PERF_RECORD_SAMPLE ? RECORD_HEADER_BYTES
                                                         : load_u16(record + 6, false) - 8u;
}

bool perf_cpu_is_duplicate(struct perf_cpu *cpu, const uint8_t *record)
{
    uint32_t kind = load_u32(record, false);
    if (!cpu->may_have_duplicates || kind == PERF_RECORD_LOST)
        return false;
    const uint8_t *at_id = record + record_id_offset(record);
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
