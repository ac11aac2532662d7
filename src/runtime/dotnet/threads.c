#include "runtime/dotnet/clr.h"

#include "event/clock.h"
#include "format/etl/event.h"
#include "os/proc.h"

#define RELIST_NS (20 * NS_PER_MS)

enum { MAX_THREADS = 1 << 15, MAX_NAME_UNITS = 256 };

static void list_threads(struct clr *clr)
{
    const struct clr_layout *layout = clr->layout;
    struct remote_memory *memory = clr->memory;
    id_map_free(&clr->thread_ids);
    clr->threads.count = 0;
    uint64_t store = remote_u64(
        memory, remote_u64(memory, clr->dac_table + sizeof(uint64_t) * layout->thread_store));
    for (uint64_t link = store + layout->first_thread;
         clr->threads.count < MAX_THREADS && (link = remote_u64(memory, link));) {
        uint64_t thread = link - layout->thread_link;
        *id_map_slot(&clr->thread_ids, remote_u64(memory, thread + layout->thread_tid)) =
            (uint32_t)clr->threads.count;
        vec_push(&clr->threads, thread);
    }
}

// 0 if the runtime does not know it.
static uint64_t listed_thread(struct clr *clr, uint32_t tid)
{
    uint32_t index = id_map_get(&clr->thread_ids, tid);
    uint64_t thread = index == NO_ID ? 0 : clr->threads.items[index];
    return thread && remote_u64(clr->memory, thread + clr->layout->thread_tid) == tid ? thread : 0;
}

static uint64_t find_thread(struct clr *clr, uint32_t tid, uint64_t time_ns)
{
    struct proc_status status;
    if (clr->has_own_tids)
        tid = proc_read_status(tid, &status) ? status.inner_tid : 0;
    if (tid && !listed_thread(clr, tid) && time_ns >= clr->threads_listed_ns + RELIST_NS) {
        clr->threads_listed_ns = time_ns;
        list_threads(clr);
    }
    return tid ? listed_thread(clr, tid) : 0;
}

const char *clr_thread_name(struct reader *reader, uint32_t tid, uint64_t time_ns)
{
    struct clr *clr = (struct clr *)reader;
    struct remote_memory *memory = clr->memory;
    if (!memory || !clr->layout)
        return NULL;
    remote_memory_refresh(memory, time_ns);
    uint64_t thread = find_thread(clr, tid, time_ns);
    if (!thread)
        return NULL;
    uint64_t object = remote_u64(memory, remote_u64(memory, thread + clr->layout->thread_handle));
    uint64_t string = remote_u64(memory, object + THREAD_NAME);
    // The collector may have moved either meanwhile. A string ends in a NUL, and has none before.
    uint16_t units[MAX_NAME_UNITS];
    size_t length = remote_u32(memory, string + STRING_LENGTH), size = (length + 1) * sizeof *units;
    if (remote_u64(memory, object + THREAD_NATIVE) != thread || !length ||
        length >= MAX_NAME_UNITS || !remote_memory_read(memory, string + STRING_UNITS, units, size))
        return NULL;
    struct cursor c = cursor_over(units, size, false);
    const char *name = take_wide_string(&c, &clr->strings);
    return c.failed || cursor_left(&c) ? NULL : name;
}
