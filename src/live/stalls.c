#include "live/stalls.h"

#include "binary/elf/symbols.h"
#include "binary/module_elf.h"
#include "event/stall.h"
#include "live/readers.h"
#include "os/proc.h"
#include "runtime/loop_reader.h"

// Many processes end sooner, and so cost no search of their symbols.
#define FIRST_LOOK_NS (20 * NS_PER_MS)
// A loop that only waits is looked at more rarely, the more there are. It tells afterwards when it
// stopped waiting.
#define IDLE_LOOK_NS (20 * NS_PER_MS)
#define IDLE_LOOK_PER_BINARY_NS (2 * NS_PER_MS)
#define FORGET_LOOP_NS (10 * NS_PER_SECOND)

struct watched_loop {
    struct loop_state state; // at the last look
    uint32_t tid;            // 0 until a stall needs it
    uint64_t seen_ns;        // when that look began
    uint64_t start_ns;       // of the turn
    uint64_t marked_ns;      // how far it has been marked
    bool counts;             // the turn began after start-up
};

// One binary in one process.
struct watched_binary {
    const struct runtime *runtime;
    uint32_t pid;
    uint64_t address, since_ns, due_ns;
    struct remote_memory *memory;
    struct loop_reader *reader; // NULL until the first look
    VEC(struct watched_loop) loops;
};

struct stalls {
    runtime_list known;
    struct event_log *log;
    VEC(struct watched_binary) binaries;
    loop_state_vec states;
    VEC(struct elf_export) symbols;
    struct id_map symbol_ids; // by binary and name
};

struct stalls *stalls_create(runtime_list known, struct event_log *log)
{
    struct stalls *stalls = xmalloc(sizeof *stalls);
    *stalls = (struct stalls){.known = known, .log = log};
    return stalls;
}

static void close_binary(struct watched_binary *binary)
{
    if (binary->reader)
        binary->reader->destroy(binary->reader);
    remote_memory_close(binary->memory);
    vec_free(&binary->loops);
}

void stalls_destroy(struct stalls *stalls)
{
    if (!stalls)
        return;
    vec_each (binary, &stalls->binaries)
        close_binary(binary);
    vec_free(&stalls->binaries);
    vec_free(&stalls->states);
    vec_free(&stalls->symbols);
    id_map_free(&stalls->symbol_ids);
    free(stalls);
}

static void add_binary(struct stalls *stalls, const struct runtime *runtime, uint32_t pid,
                       uint64_t address)
{
    uint64_t now_ns = monotonic_now_ns();
    vec_push(&stalls->binaries, (struct watched_binary){.runtime = runtime,
                                                        .pid = pid,
                                                        .address = address,
                                                        .since_ns = now_ns,
                                                        .due_ns = now_ns + FIRST_LOOK_NS});
}

void stalls_take_change(struct stalls *stalls, const struct space_event *change,
                        const struct mapping *mapping)
{
    if (change->change == SPACE_FORK && change->pid != change->parent.pid)
        for (size_t i = 0, count = stalls->binaries.count; i < count; i++) {
            struct watched_binary parent = stalls->binaries.items[i];
            if (parent.pid == change->parent.pid)
                add_binary(stalls, parent.runtime, change->pid, parent.address);
        }
    if (!mapping || !mapping->module)
        return;
    for (runtime_list runtime = stalls->known; *runtime; runtime++)
        if ((*runtime)->open_loop_reader &&
            matches_any((*runtime)->loop_binaries,
                        path_basename(module_identity(mapping->module)->path)))
            add_binary(stalls, *runtime, change->pid, mapping->start);
}

struct opening {
    struct heap_target target;
    struct stalls *stalls;
    const struct elf_file *elf;
    uint64_t bias;
};

static struct remote_symbol find_symbol(const struct heap_target *target, const char *name)
{
    const struct opening *opening = (const struct opening *)target;
    struct stalls *stalls = opening->stalls;
    const struct build_id *build = &opening->elf->build_id;
    uint32_t id = id_map_number(
        &stalls->symbol_ids, hash_bytes(build, sizeof *build, hash_bytes(name, strlen(name), 0)));
    bool is_new = id == stalls->symbols.count;
    if (is_new)
        vec_push(&stalls->symbols, (struct elf_export){0});
    struct elf_export *symbol = &stalls->symbols.items[id];
    if ((is_new || !build->size) && !elf_find_symbol(opening->elf, name, symbol))
        *symbol = (struct elf_export){0};
    return (struct remote_symbol){symbol->svma ? symbol->svma + opening->bias : 0, symbol->size};
}

static bool open_binary(struct stalls *stalls, const struct space *space,
                        struct watched_binary *binary, uint64_t now_ns)
{
    const struct process *process = space_process(space, binary->pid, now_ns);
    const struct mapping *mapping = space_owner(space, process, binary->address, now_ns).mapping;
    struct opening opening = {
        .target = {.architecture = stalls->log->architecture, .find_symbol = find_symbol},
        .stalls = stalls,
        .elf = mapping && mapping->module ? module_elf(mapping->module) : NULL};
    if (!opening.elf || !find_bias(opening.elf, mapping, &opening.bias) ||
        architecture_from_elf(opening.elf->machine) != stalls->log->architecture ||
        vec_find(other, &stalls->binaries,
                 other->reader && other->pid == binary->pid && other->runtime == binary->runtime))
        return false;
    const struct elf_section *bss = elf_section_named(opening.elf, ".bss");
    opening.target.data_start = bss ? opening.bias + bss->svma : 0;
    opening.target.data_end = bss ? opening.target.data_start + bss->size : 0;
    opening.target.path = mapping->path;
    opening.target.memory = binary->memory = remote_memory_open(binary->pid);
    binary->reader = binary->memory ? binary->runtime->open_loop_reader(&opening.target) : NULL;
    return binary->reader;
}

static uint32_t thread_of_loop(const struct watched_binary *binary, uint64_t loop)
{
    if (!binary->reader->runs_on)
        return binary->pid;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(binary->pid, &tids);
    vec_each (tid, &tids) {
        struct proc_status status;
        if (proc_read_status(*tid, &status) &&
            binary->reader->runs_on(binary->reader, loop, status.inner_pid))
            return *tid;
    }
    return MARKER_ANY_THREAD;
}

static bool is_stalled(const struct watched_loop *loop)
{
    return loop->state.turn && loop->counts && loop->seen_ns >= loop->start_ns + SHORTEST_STALL_NS;
}

static void mark(struct stalls *stalls, const struct watched_binary *binary,
                 struct watched_loop *loop)
{
    uint64_t start_ns = MAX(loop->start_ns, loop->marked_ns);
    if (!is_stalled(loop) || start_ns >= loop->seen_ns)
        return;
    vec_push(&stalls->log->markers, (struct marker_event){.start_ns = start_ns,
                                                          .end_ns = loop->seen_ns,
                                                          .pid = binary->pid,
                                                          .tid = loop->tid,
                                                          .name = STALL_MARKER,
                                                          .category = STALL_CATEGORY});
    loop->marked_ns = loop->seen_ns;
}

// The state held at some moment between the two times.
static void take_state(struct stalls *stalls, struct watched_binary *binary,
                       struct loop_state state, uint64_t before_ns, uint64_t after_ns)
{
    struct watched_loop *loop = vec_find(known, &binary->loops, known->state.loop == state.loop);
    if (!loop) {
        vec_push(&binary->loops, (struct watched_loop){.seen_ns = binary->since_ns});
        loop = &vec_last(&binary->loops);
    }
    if (!state.turn || state.turn != loop->state.turn) {
        mark(stalls, binary, loop);
        // The runtime's clock may be coarse, or another than ours.
        bool is_timely =
            state.polled_ns + NS_PER_MS >= loop->seen_ns && state.polled_ns <= after_ns;
        loop->start_ns = is_timely ? state.polled_ns : after_ns;
        loop->counts = state.has_served;
    }
    loop->state = state;
    loop->seen_ns = before_ns;
    if (!loop->tid && is_stalled(loop))
        loop->tid = thread_of_loop(binary, state.loop);
}

// False if there is nothing to look at.
static bool look_at(struct stalls *stalls, const struct space *space, struct watched_binary *binary,
                    uint64_t now_ns)
{
    if (!binary->reader && !open_binary(stalls, space, binary, now_ns))
        return false;
    uint64_t before_ns = remote_memory_refresh(binary->memory, now_ns);
    stalls->states.count = 0;
    binary->reader->read(binary->reader, before_ns, &stalls->states);
    uint64_t after_ns = monotonic_now_ns();
    bool is_idle = true;
    vec_each (state, &stalls->states)
        take_state(stalls, binary, *state, before_ns, after_ns);
    // A thread that runs is harder to read, so a failed look is no sign of waiting.
    vec_each (loop, &binary->loops)
        is_idle &= !loop->state.turn || loop->seen_ns + SHORTEST_STALL_NS < before_ns;
    // One that can no longer be read has ended, and its stall with it.
    vec_each (loop, &binary->loops)
        if (loop->seen_ns + FORGET_LOOP_NS < before_ns)
            mark(stalls, binary, loop);
    vec_keep_if(loop, &binary->loops, loop->seen_ns + FORGET_LOOP_NS >= before_ns);
    uint64_t pause_ns = MAX(IDLE_LOOK_NS, stalls->binaries.count * IDLE_LOOK_PER_BINARY_NS);
    binary->due_ns = MAX(binary->reader->due_ns, is_idle ? before_ns + pause_ns : 0);
    return true;
}

static void end_binary(struct stalls *stalls, struct watched_binary *binary)
{
    vec_each (loop, &binary->loops)
        mark(stalls, binary, loop);
    close_binary(binary);
    *binary = (struct watched_binary){0};
}

void stalls_look(struct stalls *stalls, const struct space *space)
{
    uint64_t now_ns = monotonic_now_ns();
    vec_each (binary, &stalls->binaries)
        if (now_ns >= binary->due_ns && !look_at(stalls, space, binary, now_ns))
            end_binary(stalls, binary);
    vec_keep_if(binary, &stalls->binaries, binary->runtime);
}

void stalls_end_process(struct stalls *stalls, uint32_t pid)
{
    vec_each (binary, &stalls->binaries)
        if (binary->pid == pid)
            end_binary(stalls, binary);
    vec_keep_if(binary, &stalls->binaries, binary->runtime);
}

void stalls_catch_up(struct stalls *stalls)
{
    vec_each (binary, &stalls->binaries)
        vec_each (loop, &binary->loops)
            mark(stalls, binary, loop);
}
