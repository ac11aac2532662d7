// What a mapping event means: which binary it is, if any.
#include "space/internal.h"

#include "base/text.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define DELETED " (deleted)"

bool path_is_memory(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV", "[anon", "[heap]", "[stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

void space_use_build_ids(struct space *space, const struct event_log *log)
{
    space->log = log;
    for (uint32_t i = 0; i < log->build_ids.count; i++) {
        uint32_t *slot =
            id_map_slot(&space->listed_build_ids, (uintptr_t)log->build_ids.items[i].path);
        if (*slot == NO_ID)
            *slot = i;
    }
}

static struct build_id listed_build_id(const struct space *space, const char *path)
{
    uint32_t index = id_map_get(&space->listed_build_ids, (uintptr_t)path);
    return index == NO_ID ? (struct build_id){0} : space->log->build_ids.items[index].build_id;
}

// perf lists the kernel under the path of the vmlinux that it found, if it found one.
static struct build_id listed_kernel_build_id(const struct space *space)
{
    for (size_t i = 0; space->log && i < space->log->build_ids.count; i++) {
        const struct listed_build_id *listed = &space->log->build_ids.items[i];
        if (listed->is_kernel &&
            (text_equal(listed->path, KERNEL_PATH) || strstr(listed->path, "vmlinu")))
            return listed->build_id;
    }
    return (struct build_id){0};
}

struct build_id space_build_id(const struct space *space, const struct space_event *change)
{
    const struct mapping_event *event = &change->mapping;
    if (event->build_id.size)
        return event->build_id;
    return starts_with(event->path, KERNEL_PATH) ? listed_kernel_build_id(space)
                                                 : listed_build_id(space, event->path);
}

static struct module *module_of(struct space *space, const struct space_event *change)
{
    const struct mapping_event *event = &change->mapping;
    struct module_identity identity = {.path = event->path,
                                       .build_id = space_build_id(space, change)};
    const char *anchor = after_prefix(event->path, KERNEL_PATH);
    if (change->pid == KERNEL_PID && anchor) {
        identity.kind = MODULE_KERNEL;
        identity.path = KERNEL_PATH;
        identity.anchor_symbol = *anchor ? anchor : NULL;
        identity.anchor_address = event->file_offset;
        return space->kernel = module_set_get(space->modules, &identity);
    }
    if (change->pid == KERNEL_PID)
        identity.kind = MODULE_KERNEL_EXTENSION;
    else if (text_equal(event->path, "[vdso]"))
        identity.kind = MODULE_VDSO;
    identity.is_32_bit = identity.kind == MODULE_VDSO && event->start <= UINT32_MAX;
    if (!identity.build_id.size) {
        identity.inode = event->inode;
        identity.inode_generation = event->inode_generation;
    }
    AUTO_FREE char *path = xstrdup(event->path);
    if (ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    identity.path = path;
    return module_set_get(space->modules, &identity);
}

// The kernel tells of a mapping again whenever its protection changes.
static const struct mapping *same_as_living(const struct space *space,
                                            const struct process *process,
                                            const struct mapping *mapping, uint64_t end)
{
    const struct span *span = timeline_living(&process->binaries, mapping->start, end);
    if (!span || span->start > mapping->start || span->end < end ||
        timeline_living(&process->memory, mapping->start, end))
        return NULL;
    const struct mapping *living = space->mappings.items[span->value];
    bool is_same = living->module == mapping->module &&
                   mapping_offset(living, mapping->start) == mapping->file_offset;
    return is_same ? living : NULL;
}

static void note_runtime(const struct space *space, struct process *process, struct module *binary)
{
    const struct runtime *runtime =
        runtime_of_binary(space->runtimes, module_identity(binary)->path);
    struct held_runtime *held = process->runtimes;
    while (held->runtime && held->runtime != runtime)
        held++;
    if (!runtime || held->runtime || held == process->runtimes + MOST_RUNTIMES)
        return;
    *held = (struct held_runtime){runtime, binary};
    process->lists_patches |= runtime->lists_patches;
}

const struct mapping *space_add_mapping(struct space *space, const struct space_event *change)
{
    const struct mapping_event *event = &change->mapping;
    uint64_t end = add_saturating(event->start, event->size);
    if (!event->is_executable || end == event->start)
        return NULL;
    struct process *process = space_need_process(space, change->pid, change->time_ns);
    bool is_by_address = change->pid == KERNEL_PID && !path_is_windows(event->path);
    struct mapping mapping = {
        .start = event->start,
        .size = event->size,
        .file_offset = is_by_address ? event->start : event->file_offset,
        .time_ns = change->time_ns,
        .path = event->path,
        .module = path_is_memory(event->path) ? NULL : module_of(space, change),
    };
    const struct mapping *same =
        mapping.module ? same_as_living(space, process, &mapping, end) : NULL;
    if (same)
        return same;

    uint32_t index = (uint32_t)space->mappings.count;
    vec_push(&space->mappings, arena_copy(&space->arena, &mapping, sizeof mapping));
    timeline_add(mapping.module ? &process->binaries : &process->memory, mapping.start, end,
                 moment_at(change->time_ns), OVERLAP_KEEPS_REST, index);
    if (mapping.module)
        note_runtime(space, process, mapping.module);
    if (mapping.module && process->awaits_program) {
        process->program = mapping.module;
        process->awaits_program = false;
    }
    space->generation++;
    return vec_last(&space->mappings);
}

struct module *space_kernel(const struct space *space)
{
    if (space->kernel)
        return space->kernel;
    struct module_identity identity = {
        .kind = MODULE_KERNEL, .path = KERNEL_PATH, .build_id = listed_kernel_build_id(space)};
    return module_set_get(space->modules, &identity);
}
