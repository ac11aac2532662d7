#include "live/process_table.h"

static uint32_t begin_process(struct process_table *table, uint32_t pid)
{
    uint32_t *current = id_map_slot(&table->process_of_pid, pid);
    if (*current != NO_ID)
        table->processes.items[*current].thread_count = 0;
    vec_push(&table->processes, (struct table_process){pid});
    return *current = (uint32_t)table->processes.count - 1;
}

static uint32_t need_process(struct process_table *table, uint32_t pid)
{
    uint32_t process = id_map_get(&table->process_of_pid, pid);
    return process == NO_ID ? begin_process(table, pid) : process;
}

static void add_thread(struct process_table *table, uint32_t process, uint32_t tid)
{
    uint32_t *known = id_map_slot(&table->process_of_tid, tid);
    table->processes.items[process].thread_count += *known != process;
    *known = process;
}

static bool end_thread(struct process_table *table, uint32_t process, uint32_t tid)
{
    uint32_t *known = id_map_slot(&table->process_of_tid, tid);
    uint32_t *count = &table->processes.items[process].thread_count;
    if (*known == process && *count)
        --*count;
    *known = NO_ID;
    return !*count;
}

bool process_table_note(struct process_table *table, const struct space_event *change)
{
    if (change->pid == KERNEL_PID)
        return false;
    bool begins = change->change == SPACE_EXEC ||
                  (change->change == SPACE_FORK && change->pid != change->parent.pid);
    bool is_known = id_map_get(&table->process_of_pid, change->pid) != NO_ID;
    uint32_t process =
        begins ? begin_process(table, change->pid) : need_process(table, change->pid);
    if (change->change == SPACE_EXIT)
        return end_thread(table, process, change->tid);
    if (!is_known && !begins)
        add_thread(table, process, change->pid);
    if (begins || change->change == SPACE_FORK)
        add_thread(table, process, change->tid);
    return change->change == SPACE_EXEC;
}

bool process_table_has_process(const struct process_table *table, uint32_t pid)
{
    uint32_t process = id_map_get(&table->process_of_pid, pid);
    return process != NO_ID && table->processes.items[process].thread_count;
}

uint32_t process_table_pid_of_thread(const struct process_table *table, uint32_t tid)
{
    uint32_t process = id_map_get(&table->process_of_tid, tid);
    return process != NO_ID && table->processes.items[process].thread_count
               ? table->processes.items[process].pid
               : NO_ID;
}

void process_table_forget_the_dead(struct process_table *table)
{
    struct process_table living = {0};
    vec_each (thread, &table->process_of_tid.entries) {
        uint32_t tid = (uint32_t)thread->key, pid = process_table_pid_of_thread(table, tid);
        if (pid != NO_ID)
            add_thread(&living, need_process(&living, pid), tid);
    }
    process_table_free(table);
    *table = living;
}

void process_table_free(struct process_table *table)
{
    vec_free(&table->processes);
    id_map_free(&table->process_of_pid);
    id_map_free(&table->process_of_tid);
}
