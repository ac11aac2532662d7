#include "format/text/script_threads.h"

struct script_thread {
    uint32_t told_pid; // or NO_ID
    uint32_t tid;
    bool has_tid;
    const char *name;
};

static uint32_t intern_script_thread(struct script_threads *set, const struct script_header *header,
                                     struct string_pool *strings)
{
    uint32_t pid = header->has_pid ? header->pid : id_map_get(&set->pid_of_tid, header->tid);
    uint64_t hash =
        hash_bytes(header->name.at, piece_length(header->name), key_of_pair(pid, header->tid));
    index_each (id, &set->index, hash) {
        struct script_thread *known = &set->threads.items[id];
        if (known->told_pid == pid && known->tid == header->tid &&
            piece_is(header->name, known->name))
            return id;
    }
    index_add(&set->index, hash, (uint32_t)set->threads.count);
    vec_push(&set->threads, (struct script_thread){pid, header->tid, header->has_tid,
                                                   pool_piece(strings, header->name)});
    return (uint32_t)set->threads.count - 1;
}

uint32_t script_thread_of(struct script_threads *set, const struct script_header *header,
                          struct string_pool *strings)
{
    uint32_t id = intern_script_thread(set, header, strings);
    const struct script_thread *thread = &set->threads.items[id];
    uint32_t *current = id_map_slot(
        &set->current, key_of_pair(thread->told_pid, thread->has_tid ? thread->tid : id));
    if (*current != id && *thread->name)
        vec_push(&set->renamings, (struct sort_entry){header->time_ns, id});
    *current = id;
    return id;
}

void script_threads_note_change(struct script_threads *set, const struct space_event *change)
{
    if (change->pid != KERNEL_PID && change->tid)
        *id_map_slot(&set->pid_of_tid, change->tid) = change->pid;
}

void script_threads_note_pid(struct script_threads *set, uint32_t thread, uint32_t pid)
{
    uint32_t *known = id_map_slot(&set->pid_of_tid, set->threads.items[thread].tid);
    if (*known == NO_ID)
        *known = pid;
}

// 0 unless all mappings are of one process.
static uint32_t only_pid(const struct event_log *log)
{
    uint32_t pid = 0;
    vec_each (change, &log->changes) {
        if (change->change != SPACE_MAPPING || change->pid == KERNEL_PID)
            continue;
        if (pid && pid != change->pid)
            return 0;
        pid = change->pid;
    }
    return pid;
}

void script_threads_finish(struct script_threads *set, struct spool *spool, struct event_log *log)
{
    uint32_t lone_pid = only_pid(log);
    vec_each (thread, &set->threads) {
        struct spooled_thread ids = {thread->told_pid, thread->tid};
        if (ids.pid == NO_ID)
            ids.pid = id_map_get(&set->pid_of_tid, ids.tid);
        if (ids.pid == NO_ID)
            ids.pid = thread->has_tid ? ids.tid : lone_pid;
        // Only its name tells such a thread from the others.
        if (!thread->has_tid && *thread->name)
            ids.tid = (uint32_t)spool->threads.count + 1;
        vec_push(&spool->threads, ids);
    }
    vec_each (renaming, &set->renamings) {
        struct spooled_thread ids = spool->threads.items[renaming->id];
        vec_push(&log->changes,
                 (struct space_event){SPACE_NAME, ids.pid, ids.tid, renaming->key,
                                      .name = set->threads.items[renaming->id].name});
    }
    vec_free(&set->renamings);
    id_map_free(&set->current);
    vec_free(&set->threads);
    index_free(&set->index);
    id_map_free(&set->pid_of_tid);
}
