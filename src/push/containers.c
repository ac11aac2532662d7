#include "push/containers.h"

enum { MAX_ANCESTORS = 16 };

static uint64_t key_of(const struct process *process)
{
    return hash_pair(process_pid(process), process_start_ns(process));
}

void containers_note_change(struct containers *containers, const struct space_event *change)
{
    if (change->change == SPACE_FORK && change->pid != change->parent.pid)
        *id_map_slot(&containers->parent_of_pid, change->pid) = change->parent.pid;
}

// A short process has ended by now, and was where its parent is.
void containers_note_sample(struct containers *containers, const struct process *process)
{
    if (id_map_number(&containers->index_of_process, key_of(process)) < containers->ids.count)
        return;
    struct container_id id = {0};
    uint32_t pid = process_pid(process);
    for (int i = 0; i < MAX_ANCESTORS && pid != NO_ID && !proc_read_container_id(pid, &id); i++)
        pid = id_map_get(&containers->parent_of_pid, pid);
    vec_push(&containers->ids, id);
}

const char *containers_find(const void *context, const struct process *process)
{
    const struct containers *containers = context;
    uint32_t index = id_map_get(&containers->index_of_process, key_of(process));
    return index != NO_ID && *containers->ids.items[index].text ? containers->ids.items[index].text
                                                                : NULL;
}

void containers_free(struct containers *containers)
{
    id_map_free(&containers->parent_of_pid);
    id_map_free(&containers->index_of_process);
    vec_free(&containers->ids);
}
