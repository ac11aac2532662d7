// Finds a thread's PyThreadState. Each interpreter lists its own, the newest first.
#include "runtime/cpython/cpython.h"

enum {
    MAX_THREADS = 1 << 15,
    // A thread that runs no Python is in no list. So that it does not cost a search of the whole
    // list at each sample, only the newest states are looked at for a while after one.
    NEWEST_THREADS = 8,
    PAUSE_PER_THREAD_NS = 200000,
};

// A pthread_t is the address of the C library's own record, which has the id here: in glibc, and in
// musl. Where the other has it, each keeps nothing that could be taken for one.
static const uint32_t tid_offsets[ARCH_COUNT][2] = {
    [ARCH_X86_64] = {720, 48},
    [ARCH_AARCH64] = {208, 32},
};

uint64_t cpython_innermost_frame(const struct cpython *python, uint64_t state)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t frame = cpython_word(python, state + layout->thread_frame);
    bool has_cframe = layout->version == CPYTHON(11) || layout->version == CPYTHON(12);
    return has_cframe ? cpython_word(python, frame + layout->cframe_frame) : frame;
}

// Early releases of 3.11 leave the parent's id in a forked child's state, so there too the
// pthread_t counts.
bool cpython_is_state_of(const struct cpython *python, uint64_t state, uint32_t tid)
{
    const struct cpython_layout *layout = &python->layout;
    if (layout->thread_tid && cpython_word(python, state + layout->thread_tid) == tid)
        return true;
    if (!layout->thread_pthread)
        return false;
    uint64_t pthread = cpython_word(python, state + layout->thread_pthread);
    const uint32_t *offsets = tid_offsets[python->architecture];
    return remote_u32(python->memory, pthread + offsets[0]) == tid ||
           remote_u32(python->memory, pthread + offsets[1]) == tid;
}

static bool belongs_to(const struct cpython *python, uint64_t state, uint64_t interpreter)
{
    return state && cpython_word(python, state + python->layout.thread_interpreter) == interpreter;
}

static bool is_running_in(const struct cpython *python, uint64_t state, uint32_t tid)
{
    return cpython_is_state_of(python, state, tid) && cpython_innermost_frame(python, state);
}

static struct known_thread *need_thread(struct cpython *python, uint64_t interpreter, uint32_t tid)
{
    if (python->threads.count == MAX_THREADS) {
        python->threads.count = 0;
        id_map_free(&python->thread_of_key);
    }
    uint32_t index = id_map_number(&python->thread_of_key, hash_pair(interpreter, tid));
    if (index == python->threads.count)
        vec_push(&python->threads, (struct known_thread){0});
    return &python->threads.items[index];
}

uint64_t cpython_find_thread(struct cpython *python, uint64_t interpreter, uint32_t tid,
                             uint64_t time_ns)
{
    struct known_thread *known = need_thread(python, interpreter, tid);
    if (belongs_to(python, known->state, interpreter) && is_running_in(python, known->state, tid))
        return known->state;
    bool searches_all = time_ns >= known->next_search_ns;
    uint64_t count = 0;
    for (uint64_t state = cpython_word(python, interpreter + python->layout.interpreter_threads);
         belongs_to(python, state, interpreter) &&
         count++ < (searches_all ? MAX_THREADS : NEWEST_THREADS);
         state = cpython_word(python, state + python->layout.thread_next))
        if (is_running_in(python, state, tid))
            return known->state = state;
    if (searches_all)
        known->next_search_ns = time_ns + count * PAUSE_PER_THREAD_NS;
    return 0;
}
