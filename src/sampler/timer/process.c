#include "sampler/timer/process.h"

#include <limits.h>
#include <sys/mman.h>

struct reading {
    struct timer_process *process;
    const struct timer_reader *reader;
};

const char *timer_obstacle(enum entry_kind kind)
{
    static const char *const obstacles[] = {
        [ENTRY_STATIC_PROGRAM] = "is linked statically, so the timer cannot be loaded into it",
        [ENTRY_SETUID_PROGRAM] =
            "is setuid, setgid or has capabilities, so the timer cannot be loaded into it",
        [ENTRY_FOREIGN_PROGRAM] =
            "is built for another C library or machine, so the timer cannot be loaded into it",
        [ENTRY_UNREACHABLE_PROGRAM] = "cannot reach the timer's library, as in a chroot",
    };
    return (size_t)kind < COUNT_OF(obstacles) ? obstacles[kind] : NULL;
}

static struct space_event change_for(const struct timer_process *process, enum space_change change,
                                     const struct timer_entry *entry)
{
    return (struct space_event){change, process->mappings.pid, entry->tid, entry->time_ns,
                                .name = entry->thread_name};
}

// Each entry carries its thread's name, so it does not matter how or by whom that was changed.
static void follow_name(const struct reading *reading, const struct timer_entry *entry)
{
    uint32_t *known = id_map_slot(&reading->process->name_of_thread, entry->tid);
    uint32_t hash = (uint32_t)hash_bytes(entry->thread_name, strlen(entry->thread_name), 0) >> 1;
    if (*known == hash)
        return;
    *known = hash;
    struct space_event change =
        change_for(reading->process, entry->kind == ENTRY_EXEC ? SPACE_EXEC : SPACE_NAME, entry);
    GIVE_EVENT(reading->reader->output->sink, EVENT_CHANGE, .change = change);
}

static void take_sample(const struct reading *reading, struct timer_entry *entry)
{
    // No honest timer is this late, and sums of periods must not overflow.
    const uint64_t longest_period_ns = 3600 * NS_PER_SECOND;
    size_t least_bytes =
        entry->kind == ENTRY_SAMPLE ? sizeof(struct timer_state) : sizeof(uint64_t);
    if (entry->tail_bytes < least_bytes || entry->period_ns > longest_period_ns)
        return;
    struct timer_mappings *mappings = &reading->process->mappings;
    // A sample weighs the time since the one before. A thread's first stands for a whole interval,
    // and so for the threads that ended before a tick found them.
    uint32_t *is_sampled = id_map_slot(&reading->process->is_sampled, entry->tid);
    if (*is_sampled == NO_ID)
        entry->period_ns = MAX(entry->period_ns, timer_clock(reading->reader->output).interval_ns);
    *is_sampled = true;
    follow_name(reading, entry);
    timer_mappings_note_sample(mappings, ((struct timer_state *)entry->tail)->ip, entry->time_ns);
    timer_put_sample(reading->reader->output, mappings->pid, entry);
}

static void take_thread_end(const struct reading *reading, const struct timer_entry *entry)
{
    struct timer_process *process = reading->process;
    // No honest thread has computed for longer than the recording lasts.
    if (entry->end.cpu_ns > monotonic_now_ns() - reading->reader->output->start_ns)
        return;
    if (id_map_get(&process->is_sampled, entry->tid) != NO_ID)
        *id_map_slot(&process->is_sampled, entry->tid) = NO_ID;
    follow_name(reading, entry);
    GIVE_EVENT(reading->reader->output->sink, EVENT_THREAD_TIME,
               .thread_time = {.pid = process->mappings.pid,
                               .tid = entry->tid,
                               .time_ns = entry->time_ns,
                               .cpu_ns = entry->end.cpu_ns,
                               .routine = entry->end.routine});
}

static void take_fork(const struct reading *reading, const struct timer_entry *entry)
{
    const struct timer_reader *reader = reading->reader;
    const struct timer_mappings *ids = &reading->process->mappings;
    struct space_event change = change_for(reading->process, SPACE_FORK, entry);
    change.parent.pid =
        reader->find_pid ? reader->find_pid(reader->context, entry->parent.identity) : 0;
    if (!change.parent.pid && ids->pid == ids->inner_pid) // It has ended, and shared our pids.
        change.parent.pid = entry->parent.pid;
    change.parent.tid =
        entry->parent.tid == entry->parent.pid ? change.parent.pid : entry->parent.tid;
    if (change.parent.pid != change.pid && change.parent.pid != KERNEL_PID)
        GIVE_EVENT(reader->output->sink, EVENT_CHANGE, .change = change);
    follow_name(reading, entry);
}

static bool has_path(const struct timer_entry *entry)
{
    return entry->tail_bytes && entry->tail_bytes <= PATH_MAX &&
           !entry->tail[entry->tail_bytes - 1];
}

static void take_entry(void *context, struct timer_entry *entry)
{
    const struct reading *reading = context;
    struct timer_mappings *mappings = &reading->process->mappings;
    entry->thread_name[TIMER_NAME_BYTES - 1] = '\0';
    entry->time_ns = MAX(MIN(entry->time_ns, monotonic_now_ns()), 1);
    if (entry->tid == mappings->inner_pid)
        entry->tid = mappings->pid;

    if (entry->kind == ENTRY_SAMPLE || entry->kind == ENTRY_BARE_SAMPLE)
        take_sample(reading, entry);
    else if (entry->kind == ENTRY_EXEC)
        follow_name(reading, entry);
    else if (entry->kind == ENTRY_THREAD_END)
        take_thread_end(reading, entry);
    else if (entry->kind == ENTRY_FORK)
        take_fork(reading, entry);
    else if ((entry->kind == ENTRY_MAPPING || entry->kind == ENTRY_MADE_EXECUTABLE) &&
             has_path(entry))
        timer_mappings_take(mappings, entry, reading->reader->output);
    else if (timer_obstacle(entry->kind) && has_path(entry))
        warn_of(reading->reader->warnings, "%s %s; its time is missing", (const char *)entry->tail,
                timer_obstacle(entry->kind));
}

void timer_process_drain(struct timer_process *process, const struct timer_reader *reader)
{
    mailbox_drain(process->mailbox, reader->output->entry, take_entry,
                  &(struct reading){process, reader});
    timer_mappings_update(&process->mappings, reader->output);
}

void timer_process_free(struct timer_process *process)
{
    munmap(process->mailbox.header, process->mailbox.bytes);
    timer_mappings_free(&process->mappings);
    id_map_free(&process->name_of_thread);
    id_map_free(&process->is_sampled);
}
