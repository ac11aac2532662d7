// Processes and threads over time.
#include "space/internal.h"

#include "base/search.h"

static struct process *new_process(struct space *space, uint32_t pid)
{
    struct process *process = arena_alloc(&space->arena, sizeof *process);
    *process = (struct process){
        .number = (uint32_t)space->processes.count, .pid = pid, .until_ns = FOR_EVER};
    vec_push(&space->processes, process);
    return process;
}

struct space *space_create(struct module_set *modules, runtime_list runtimes)
{
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){
        .modules = modules, .runtimes = runtimes, .describe_lock = PTHREAD_MUTEX_INITIALIZER};
    new_process(space, 0);
    return space;
}

void space_use_source_maps(struct space *space, const struct source_map_ops *ops, const char *symfs,
                           struct warnings *warnings)
{
    space->source_map_ops = ops;
    space->source_maps = ops->create(symfs, warnings);
}

void space_apply_source_maps(struct space *space, struct code_details *details)
{
    if (space->source_maps)
        space->source_map_ops->apply(space->source_maps, details);
}

static void free_timelines(struct process *process)
{
    timeline_free(&process->binaries);
    timeline_free(&process->memory);
    timeline_free(&process->logged);
    timeline_free(&process->listed);
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    vec_each (process, &space->processes)
        free_timelines(*process);
    vec_free(&space->processes);
    id_map_free(&space->pids);
    vec_each (succession, &space->successions)
        vec_free(succession);
    vec_free(&space->successions);
    id_map_free(&space->listed_build_ids);
    thread_names_free(&space->thread_names);
    vec_free(&space->mappings);
    vec_each (block, &space->code_blocks)
        free(*block);
    vec_free(&space->code_blocks);
    arena_free(&space->arena);
    free(space->offers);
    if (space->source_maps)
        space->source_map_ops->destroy(space->source_maps);
    free(space);
}

static struct process *find_process(const struct space *space, uint32_t pid, uint64_t time_ns)
{
    uint32_t index = id_map_get(&space->pids, pid);
    if (index == NO_ID)
        return NULL;
    struct process *const *all = space->processes.items;
    const u32_vec *numbers = &space->successions.items[index];
    size_t begun = count_before(i, numbers->count, all[numbers->items[i]]->from_ns <= time_ns);
    return all[numbers->items[begun ? begun - 1 : 0]];
}

static struct process *begin_process(struct space *space, uint32_t pid, uint64_t time_ns)
{
    struct process *earlier = find_process(space, pid, FOR_EVER);
    struct process *process = new_process(space, pid);
    process->from_ns = earlier ? MAX(time_ns, earlier->from_ns) : time_ns;
    process->has_earlier = earlier != NULL;
    if (earlier)
        earlier->until_ns = process->from_ns;
    uint32_t index = id_map_number(&space->pids, pid);
    if (!earlier)
        vec_push(&space->successions, (u32_vec){0});
    vec_push(&space->successions.items[index], process->number);
    return process;
}

struct process *space_need_process(struct space *space, uint32_t pid, uint64_t time_ns)
{
    struct process *process = find_process(space, pid, time_ns);
    return process ? process : begin_process(space, pid, 0);
}

const struct process *space_process(const struct space *space, uint32_t pid, uint64_t time_ns)
{
    const struct process *process = find_process(space, pid, time_ns);
    return process ? process : space->processes.items[0];
}

struct thread_name space_thread_name_at(const struct space *space, const struct process *process,
                                        uint32_t tid, uint64_t time_ns)
{
    return thread_names_find(&space->thread_names, key_of_pair(process->number, tid), time_ns);
}

const char *space_thread_name(const struct space *space, const struct process *process,
                              uint32_t tid)
{
    return space_thread_name_at(space, process, tid, FOR_EVER).text;
}

static void name_thread(struct space *space, const struct process *process,
                        const struct space_event *change, const char *name)
{
    thread_names_add(&space->thread_names, key_of_pair(process->number, change->tid),
                     (struct renaming){.time_ns = change->time_ns,
                                       .text = name,
                                       .is_inherited = change->change == SPACE_FORK});
}

static void apply_fork(struct space *space, const struct space_event *change)
{
    struct process *parent = space_need_process(space, change->parent.pid, change->time_ns);
    struct process *child = parent;
    // At time 0 perf only lists what already ran, which may long since have called exec.
    if (change->pid != change->parent.pid && !change->time_ns) {
        child = space_need_process(space, change->pid, 0);
    } else if (change->pid != change->parent.pid) {
        child = begin_process(space, change->pid, change->time_ns);
        child->parent = parent;
        parent->child_count++;
        memcpy(child->runtimes, parent->runtimes, sizeof child->runtimes);
        child->lists_patches = parent->lists_patches;
        child->program = parent->program;
    }
    if (change->time_ns || !space_thread_name(space, child, change->tid))
        name_thread(space, child, change, space_thread_name(space, parent, change->parent.tid));
}

const struct mapping *space_apply(struct space *space, const struct space_event *change)
{
    struct process *process;
    switch (change->change) {
    case SPACE_MAPPING:
        return space_add_mapping(space, change);
    case SPACE_FORK:
        apply_fork(space, change);
        break;
    case SPACE_EXEC:
        process = begin_process(space, change->pid, change->time_ns);
        process->awaits_program = true;
        name_thread(space, process, change, change->name);
        break;
    case SPACE_NAME:
        process = space_need_process(space, change->pid, change->time_ns);
        name_thread(space, process, change, change->name);
        break;
    case SPACE_EXIT: // The kernel samples a thread for a while yet, so it lives until its id is
                     // reused.
        break;
    }
    return NULL;
}

bool space_forget(struct space *space, const struct process *ended)
{
    struct process *process = space->processes.items[ended->number];
    if (process->child_count)
        return false;
    space_forget_code(space, &process->logged);
    space_forget_code(space, &process->listed);
    free_timelines(process);
    if (process->parent)
        process->parent->child_count--;
    process->parent = NULL;
    process->program = NULL;
    for (struct held_runtime *held = process->runtimes; held->runtime; held++)
        held->binary = NULL;
    process->readers = NULL;
    process->is_forgotten = true;
    space->generation++;
    return true;
}

bool process_is_forgotten(const struct process *process)
{
    return process->is_forgotten;
}

void space_list_modules(const struct space *space, struct id_map *ret)
{
    vec_each (process, &space->processes)
        vec_each (span, &(*process)->binaries.spans)
            id_map_number(ret, module_number(space->mappings.items[span->value]->module));
}

uint64_t space_generation(const struct space *space)
{
    return space->generation;
}

uint32_t process_number(const struct process *process)
{
    return process->number;
}

uint32_t process_pid(const struct process *process)
{
    return process->pid;
}

uint64_t process_start_ns(const struct process *process)
{
    return process->from_ns;
}

bool process_lives_at(const struct process *process, uint64_t time_ns)
{
    return (time_ns >= process->from_ns || !process->has_earlier) && time_ns < process->until_ns;
}

const struct module *process_program(const struct process *process)
{
    return process->program;
}

struct held_runtime process_runtime(const struct process *process, const char *raw_name)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct held_runtime found = process->runtimes[0];
    int best = 0;
    for (const struct held_runtime *held = process->runtimes;
         process->runtimes[1].runtime && held->runtime; held++) {
        const struct runtime *runtime = held->runtime;
        bool fits = raw_name && runtime->grammar &&
                    runtime->grammar(raw_name, &(struct parsed_name){&arena});
        int rank = fits ? 2 + runtime->is_unmistakable : runtime->naming_remedy != NULL;
        if (rank > best)
            found = *held;
        best = MAX(best, rank);
    }
    return found;
}
