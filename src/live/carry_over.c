#include "live/carry_over.h"

#include "space/range_set.h"

// What is known of a pid while the changes are read backwards.
struct lineage {
    bool is_needed;                    // it lives, or a process that is needed was forked from it
    struct range_set binaries, memory; // what later mappings hide
};

struct fork {
    const struct process *parent;
    uint64_t time_ns;
};

struct pruning {
    const struct space *space;
    const struct process_table *table;
    VEC(struct lineage) lineages;
    struct id_map lineage_of_pid;
    VEC(struct fork) forks; // a child has what its parent had then
};

static struct lineage *lineage_of(struct pruning *pruning, uint32_t pid)
{
    uint32_t index = id_map_number(&pruning->lineage_of_pid, pid);
    if (index == pruning->lineages.count)
        vec_push(
            &pruning->lineages,
            (struct lineage){pid == KERNEL_PID || process_table_has_process(pruning->table, pid)});
    return &pruning->lineages.items[index];
}

static void restart_lineage(struct lineage *lineage, bool is_needed)
{
    range_set_free(&lineage->binaries);
    range_set_free(&lineage->memory);
    *lineage = (struct lineage){is_needed};
}

// Adds the range to the set, and tells whether any of it was new.
static bool shows_through(struct range_set *hidden, struct range range)
{
    struct range over;
    if (range.start >= range.end || (range_set_first(hidden, range.start, range.end, &over) &&
                                     over.start <= range.start && over.end >= range.end))
        return false;
    // Neighbours are joined too, so that one range always suffices above.
    while (range_set_take(hidden, subtract_saturating(range.start, 1), add_saturating(range.end, 1),
                          &over))
        range = (struct range){MIN(range.start, over.start), MAX(range.end, over.end)};
    range_set_add(hidden, range);
    return true;
}

static bool is_needed(struct pruning *pruning, const struct space_event *change)
{
    struct lineage *lineage = lineage_of(pruning, change->pid);
    if (!lineage->is_needed)
        return false;
    if (change->change == SPACE_MAPPING) {
        const struct mapping_event *mapping = &change->mapping;
        return mapping->is_executable &&
               shows_through(
                   path_is_memory(mapping->path) ? &lineage->memory : &lineage->binaries,
                   (struct range){mapping->start, add_saturating(mapping->start, mapping->size)});
    }
    bool is_fork = change->change == SPACE_FORK && change->pid != change->parent.pid;
    if (!is_fork && change->change != SPACE_EXEC)
        return false;
    restart_lineage(lineage, false);
    if (is_fork) {
        restart_lineage(lineage_of(pruning, change->parent.pid), true);
        vec_push(&pruning->forks,
                 (struct fork){space_process(pruning->space, change->parent.pid, change->time_ns),
                               change->time_ns});
    }
    return true;
}

static void prune_changes(struct pruning *pruning, change_vec *changes)
{
    size_t first = changes->count;
    for (size_t i = changes->count; i--;)
        if (is_needed(pruning, &changes->items[i]))
            changes->items[--first] = changes->items[i];
    changes->count -= first;
    if (changes->count)
        memmove(changes->items, changes->items + first, changes->count * sizeof *changes->items);
}

static void add_name(const struct space *space, uint32_t pid, uint32_t tid, change_vec *changes)
{
    const char *name = space_thread_name(space, space_process(space, pid, UINT64_MAX), tid);
    uint64_t time_ns = changes->count ? vec_last(changes).time_ns : 0;
    if (name)
        vec_push(changes, (struct space_event){SPACE_NAME, pid, tid, time_ns, .name = name});
}

static void add_names(const struct space *space, const struct process_table *table,
                      change_vec *changes)
{
    // A process goes by the name of its first thread, even when that has ended.
    for (size_t i = 0; i < table->processes.count; i++)
        if (table->processes.items[i].thread_count)
            add_name(space, table->processes.items[i].pid, table->processes.items[i].pid, changes);
    for (size_t i = 0; i < table->process_of_tid.entries.count; i++) {
        uint32_t tid = (uint32_t)table->process_of_tid.entries.items[i].key;
        uint32_t pid = process_table_pid_of_thread(table, tid);
        if (pid != NO_ID && pid != tid)
            add_name(space, pid, tid, changes);
    }
}

static bool can_still_run(struct pruning *pruning, const struct jit_code *code)
{
    if (code->until_ns == UINT64_MAX && process_lives_at(code->process, UINT64_MAX - 1) &&
        process_table_has_process(pruning->table, process_pid(code->process)))
        return true;
    return vec_find(fork, &pruning->forks,
                    fork->parent == code->process && code->from_ns <= fork->time_ns &&
                        fork->time_ns < code->until_ns) != NULL;
}

static void give_back(const struct jit_code *code)
{
    struct code_event event = {.change = CODE_LOAD,
                               .time_ns = code->from_ns,
                               .uncertain_ms = code->from_uncertain_ms,
                               .address = code->address,
                               .size = code->size,
                               .key = code->load.key};
    vec_push(&code->source->events, event);
    if (code->until_ns != UINT64_MAX)
        vec_push(&code->source->events,
                 (struct code_event){.change = CODE_UNLOAD,
                                     .time_ns = code->until_ns,
                                     .uncertain_ms = code->until_uncertain_ms,
                                     .address = code->address});
}

void carry_over(const struct space *space, const struct process_table *table, change_vec *changes)
{
    struct pruning pruning = {.space = space, .table = table};
    prune_changes(&pruning, changes);
    add_names(space, table, changes);
    for (uint32_t id = 0; id < space_code_count(space); id++) {
        if (!space_has_code(space, id))
            continue;
        struct jit_code code = space_code(space, id);
        if (can_still_run(&pruning, &code))
            give_back(&code);
    }
    vec_each (lineage, &pruning.lineages)
        restart_lineage(lineage, false);
    vec_free(&pruning.lineages);
    id_map_free(&pruning.lineage_of_pid);
    vec_free(&pruning.forks);
}
