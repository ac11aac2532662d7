#include "space/thread_names.h"

#include "base/search.h"
#include "base/text.h"
#include "event/clock.h"

// A new thread has its creator's name until it sets its own, as most do first thing. Its start-up
// is no work of the creator's job, so a name that comes this soon counts from the start.
#define START_UP_NS (10 * NS_PER_MS)

void thread_names_add(struct thread_names *names, uint64_t thread, struct renaming renaming)
{
    if (!renaming.text)
        return;
    uint32_t index = id_map_number(&names->history_of_thread, thread);
    if (index == names->histories.count)
        vec_push(&names->histories, (renaming_vec){0});
    renaming_vec *history = &names->histories.items[index];
    if (history->count) {
        struct renaming last = vec_last(history);
        renaming.time_ns = MAX(renaming.time_ns, last.time_ns);
        if (!renaming.is_inherited && text_equal(renaming.text, last.text))
            return;
        if (!renaming.is_inherited && last.is_inherited &&
            renaming.time_ns - last.time_ns < START_UP_NS)
            renaming.time_ns = last.time_ns;
        history->count -= renaming.time_ns == last.time_ns;
    }
    vec_push(history, renaming);
}

struct thread_name thread_names_find(const struct thread_names *names, uint64_t thread,
                                     uint64_t time_ns)
{
    uint32_t index = id_map_get(&names->history_of_thread, thread);
    if (index == NO_ID)
        return (struct thread_name){.until_ns = UINT64_MAX};
    const struct renaming *all = names->histories.items[index].items;
    size_t count = names->histories.items[index].count;
    size_t at = count_before(i, count - 1, all[i + 1].time_ns <= time_ns);
    return (struct thread_name){.text = all[at].text,
                                .from_ns = at ? all[at].time_ns : 0,
                                .until_ns = at + 1 < count ? all[at + 1].time_ns : UINT64_MAX};
}

void thread_names_free(struct thread_names *names)
{
    vec_each (history, &names->histories)
        vec_free(history);
    vec_free(&names->histories);
    id_map_free(&names->history_of_thread);
}
