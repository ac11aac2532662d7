#include "live/process_table.h"

static uint32_t begin_process(struct census *census, uint32_t pid)
{
    uint32_t *current = id_map_slot(&census->process_of_pid, pid);
    if (*current != NO_ID)
        census->processes.items[*current].thread_count = 0;
    vec_push(&census->processes, (struct census_process){pid});
    return *current = (uint32_t)census->processes.count - 1;
}

static uint32_t need_process(struct census *census, uint32_t pid)
{
    uint32_t process = id_map_get(&census->process_of_pid, pid);
    return process == NO_ID ? begin_process(census, pid) : process;
}

static void add_thread(struct census *census, uint32_t process, uint32_t tid)
{
    uint32_t *known = id_map_slot(&census->process_of_tid, tid);
    census->processes.items[process].thread_count += *known != process;
    *known = process;
}

static bool end_thread(struct census *census, uint32_t process, uint32_t tid)
{
    uint32_t *known = id_map_slot(&census->process_of_tid, tid);
    uint32_t *count = &census->processes.items[process].thread_count;
    if (*known == process && *count)
        --*count;
    *known = NO_ID;
    return !*count;
}

bool census_note(struct census *census, const struct space_event *change)
{
    if (change->pid == KERNEL_PID)
        return false;
    bool begins = change->change == SPACE_EXEC ||
                  (change->change == SPACE_FORK && change->pid != change->parent.pid);
    bool is_known = id_map_get(&census->process_of_pid, change->pid) != NO_ID;
    uint32_t process =
        begins ? begin_process(census, change->pid) : need_process(census, change->pid);
    if (change->change == SPACE_EXIT)
        return end_thread(census, process, change->tid);
    if (!is_known && !begins)
        add_thread(census, process, change->pid);
    if (begins || change->change == SPACE_FORK)
        add_thread(census, process, change->tid);
    return change->change == SPACE_EXEC;
}

bool census_has_process(const struct census *census, uint32_t pid)
{
    uint32_t process = id_map_get(&census->process_of_pid, pid);
    return process != NO_ID && census->processes.items[process].thread_count;
}

uint32_t census_pid_of_thread(const struct census *census, uint32_t tid)
{
    uint32_t process = id_map_get(&census->process_of_tid, tid);
    return process != NO_ID && census->processes.items[process].thread_count
               ? census->processes.items[process].pid
               : NO_ID;
}

void census_forget_the_dead(struct census *census)
{
    struct census living = {0};
    vec_each (thread, &census->process_of_tid.entries) {
        uint32_t tid = (uint32_t)thread->key, pid = census_pid_of_thread(census, tid);
        if (pid != NO_ID)
            add_thread(&living, need_process(&living, pid), tid);
    }
    census_free(census);
    *census = living;
}

void census_free(struct census *census)
{
    vec_free(&census->processes);
    id_map_free(&census->process_of_pid);
    id_map_free(&census->process_of_tid);
}
