// Each iteration of asyncio's loop is one call of BaseEventLoop._run_once. That polls, then sets
// its variable `end_time` from the clock, and then runs the callbacks.
#include "runtime/cpython/event_loop.h"

#include "base/text.h"
#include "event/clock.h"
#include "runtime/cpython/cpython.h"

enum { WORD = 8, MAX_LOCALS = 32, MAX_DEPTH = 2048, MAX_THREADS = 4096, MAX_INTERPRETERS = 64 };
// The thread runs on while its frames are read, so a walk may well go astray.
enum { WALKS_PER_READ = 3, MOST_FAILED_READS = 20, MAX_OTHER_CODES = 1 << 14 };
// Start-up may await something that is ready at once.
enum { TURNS_OF_START_UP = 3 };

// A search takes the longer the more frames there are, and the pause after it grows with that.
// It also grows with each search, since most programs start their loops early or never.
#define SEARCH_PAUSE_NS (20 * NS_PER_MS)
#define SEARCH_PAUSE_PER_STEP_NS NS_PER_MS
#define MAX_COUNTED_SEARCHES 500

struct loop_thread {
    uint64_t state, last_turn;
    unsigned failed_reads, turns;
    bool has_waited;
};

struct asyncio {
    struct loop_reader reader;
    struct cpython *python;
    uint64_t code;     // of _run_once, or 0
    uint32_t variable; // the index of `end_time`
    struct id_map other_codes;
    VEC(struct loop_thread) threads;
    uint64_t next_search_ns, steps, searches;
};

// The names of a code's variables lie a little before its file's. From 3.14 on, a tuple has a hash.
static bool find_variable(struct asyncio *asyncio, uint64_t code)
{
    struct cpython *python = asyncio->python;
    const struct cpython_layout *layout = &python->layout;
    uint64_t names =
        cpython_word(python, code + layout->code_file - (layout->version < CPYTHON(11) ? 32 : 16));
    uint64_t count = cpython_word(python, names + layout->object_size);
    uint64_t items = names + layout->object_size + (layout->version < CPYTHON(14) ? 8 : 16);
    for (uint64_t i = 0; i < MIN(count, (uint64_t)MAX_LOCALS); i++) {
        const char *name =
            cpython_read_text(python, cpython_word(python, items + i * WORD), &python->name);
        if (name && text_equal(name, "end_time")) {
            asyncio->variable = (uint32_t)i;
            return true;
        }
    }
    return false;
}

static bool is_run_once(struct asyncio *asyncio, uint64_t code)
{
    struct cpython *python = asyncio->python;
    if (asyncio->code)
        return code == asyncio->code;
    if (asyncio->other_codes.entries.count > MAX_OTHER_CODES)
        id_map_free(&asyncio->other_codes);
    uint64_t name_object = cpython_word(python, code + python->layout.code_name);
    size_t known = asyncio->other_codes.entries.count;
    if (id_map_number(&asyncio->other_codes, hash_pair(code, name_object)) < known ||
        !cpython_is_code(python, code))
        return false;
    const char *name = cpython_read_text(python, name_object, &python->name);
    if (!name || !ends_with(name, "_run_once"))
        return false;
    const char *file = cpython_read_text(
        python, cpython_word(python, code + python->layout.code_file), &python->file);
    if (file && strstr(file, "asyncio/base_events.py") && find_variable(asyncio, code))
        asyncio->code = code;
    return asyncio->code;
}

// A frame that has ended keeps its bytes, so only one in the thread's chain counts. Or 0.
static uint64_t find_frame(struct asyncio *asyncio, uint64_t state)
{
    const struct cpython *python = asyncio->python;
    uint64_t frame = cpython_innermost_frame(python, state);
    for (size_t depth = 0; frame && depth < MAX_DEPTH; depth++, asyncio->steps++) {
        if (is_run_once(asyncio, cpython_reference(python, frame + python->layout.frame_code)))
            return frame;
        frame = cpython_word(python, frame + python->layout.frame_previous);
    }
    return 0;
}

// The list of interpreters ends with the main one.
static uint64_t first_thread(const struct cpython *python)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t interpreter = cpython_word(python, python->runtime + layout->runtime_interpreters);
    for (size_t i = 0; i < MAX_INTERPRETERS; i++) {
        uint64_t next = cpython_word(python, interpreter + layout->interpreter_next);
        interpreter = next ? next : interpreter;
    }
    return cpython_word(python, interpreter + layout->interpreter_threads);
}

static void search_threads(struct asyncio *asyncio, uint64_t time_ns)
{
    const struct cpython *python = asyncio->python;
    asyncio->searches += asyncio->searches < MAX_COUNTED_SEARCHES;
    asyncio->steps = asyncio->searches;
    uint64_t state = first_thread(python);
    for (size_t i = 0; state && i < MAX_THREADS; i++, asyncio->steps++) {
        if (!vec_find(thread, &asyncio->threads, thread->state == state) &&
            find_frame(asyncio, state))
            vec_push(&asyncio->threads, (struct loop_thread){.state = state});
        state = cpython_word(python, state + python->layout.thread_next);
    }
    asyncio->next_search_ns = time_ns + SEARCH_PAUSE_NS + asyncio->steps * SEARCH_PAUSE_PER_STEP_NS;
}

static bool read_seconds(const struct cpython *python, uint64_t object, double *ret)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t type = cpython_word(python, object + layout->object_type);
    char name[sizeof "float"];
    return remote_memory_read_text(python->memory, cpython_word(python, type + layout->type_name),
                                   name, sizeof name) &&
           text_equal(name, "float") &&
           remote_memory_read(python->memory, object + layout->object_type + WORD, ret,
                              sizeof *ret) &&
           *ret > 0 && *ret < UINT32_MAX;
}

static bool read_thread(struct asyncio *asyncio, struct loop_thread *thread, struct loop_state *ret)
{
    const struct cpython *python = asyncio->python;
    uint64_t frame = find_frame(asyncio, thread->state);
    if (!frame)
        return false;
    uint64_t locals = frame + python->layout.frame_locals;
    uint64_t end_time = cpython_reference(python, locals + (uint64_t)asyncio->variable * WORD);
    double seconds = 0;
    if (end_time && !read_seconds(python, end_time, &seconds))
        return false;
    uint64_t polled_ns = (uint64_t)(seconds * 1e9);
    thread->has_waited |= !end_time;
    thread->turns += polled_ns != thread->last_turn && thread->turns <= TURNS_OF_START_UP;
    thread->last_turn = polled_ns;
    *ret =
        (struct loop_state){.loop = thread->state,
                            .turn = polled_ns,
                            .polled_ns = polled_ns,
                            .has_served = thread->has_waited || thread->turns > TURNS_OF_START_UP};
    return true;
}

static void read_loops(struct loop_reader *reader, uint64_t time_ns, loop_state_vec *ret)
{
    struct asyncio *asyncio = (struct asyncio *)reader;
    struct cpython *python = asyncio->python;
    if (!cpython_find_layout(python)) {
        reader->due_ns = python->reader.failure.kind ? UINT64_MAX : time_ns + SEARCH_PAUSE_NS;
        return;
    }
    if (time_ns >= asyncio->next_search_ns)
        search_threads(asyncio, time_ns);
    vec_each (thread, &asyncio->threads) {
        struct loop_state state;
        bool ok = read_thread(asyncio, thread, &state);
        for (int walk = 1; !ok && walk < WALKS_PER_READ; walk++) {
            remote_memory_refresh(python->memory, monotonic_now_ns());
            ok = read_thread(asyncio, thread, &state);
        }
        thread->failed_reads = ok ? 0 : thread->failed_reads + 1;
        if (ok)
            vec_push(ret, state);
    }
    vec_keep_if(thread, &asyncio->threads, thread->failed_reads < MOST_FAILED_READS);
    reader->due_ns = asyncio->threads.count ? 0 : asyncio->next_search_ns;
}

static bool runs_on(struct loop_reader *reader, uint64_t loop, uint32_t tid)
{
    return cpython_is_state_of(((struct asyncio *)reader)->python, loop, tid);
}

static void destroy(struct loop_reader *reader)
{
    struct asyncio *asyncio = (struct asyncio *)reader;
    asyncio->python->reader.ops->destroy(&asyncio->python->reader);
    id_map_free(&asyncio->other_codes);
    vec_free(&asyncio->threads);
    free(asyncio);
}

struct loop_reader *asyncio_open_loop_reader(const struct heap_target *target)
{
    if (!target->find_symbol(target, "_PyEval_EvalFrameDefault").address ||
        (target->architecture != ARCH_X86_64 && target->architecture != ARCH_AARCH64))
        return NULL;
    struct asyncio *asyncio = xmalloc(sizeof *asyncio);
    *asyncio =
        (struct asyncio){.reader = {.read = read_loops, .runs_on = runs_on, .destroy = destroy},
                         .python = (struct cpython *)cpython_open_reader(target)};
    return &asyncio->reader;
}
