#include "live/thread_naming.h"

#include "base/text.h"
#include "event/clock.h"

#define RETRY_NS (20 * NS_PER_MS)
#define RECHECK_NS NS_PER_SECOND

enum { KERNEL_NAME_BYTES = 15 };

struct named_thread {
    uint64_t next_ns;
    bool is_ours; // the kernel has no name for it but its process's
};

void thread_naming_note(struct thread_naming *naming, const struct space_event *change)
{
    uint32_t index = id_map_get(&naming->by_tid, change->tid);
    if (index != NO_ID && change->change != SPACE_MAPPING && change->change != SPACE_EXIT)
        naming->threads.items[index] = (struct named_thread){0};
}

const char *thread_naming_ask(struct thread_naming *naming, const struct space *space,
                              const struct process *process, const struct sample_event *sample)
{
    // A process goes by the name of its first thread.
    if (sample->tid == sample->pid)
        return NULL;
    uint32_t index = id_map_number(&naming->by_tid, sample->tid);
    if (index == naming->threads.count)
        vec_push(&naming->threads, (struct named_thread){0});
    struct named_thread *thread = &naming->threads.items[index];
    if (sample->time_ns < thread->next_ns)
        return NULL;
    const char *name = NULL;
    for (struct reader *reader = process_readers(process); reader && !name; reader = reader->next)
        if (reader->thread_name)
            name = reader->thread_name(reader, sample->tid, sample->time_ns);
    thread->next_ns = sample->time_ns + (name ? RECHECK_NS : RETRY_NS);
    const char *known = space_thread_name(space, process, sample->tid);
    if (!name || !known || text_equal(name, known))
        return NULL;
    // The name was read later than the sample. Where the kernel has one too, that tells the time.
    thread->is_ours |= compare_text(known, space_thread_name(space, process, sample->pid)) == 0;
    const char *rest = after_prefix(name, known);
    bool says_more = strncmp(name, known, KERNEL_NAME_BYTES) == 0 || (rest && *rest == ' ');
    return thread->is_ours || says_more ? name : NULL;
}

void thread_naming_free(struct thread_naming *naming)
{
    id_map_free(&naming->by_tid);
    vec_free(&naming->threads);
}
