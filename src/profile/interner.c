#include "profile/interner.h"

#include "base/map.h"

uint32_t intern_location(struct interner *interner, const struct location *location)
{
    // A binary's locations are shared by all processes; bare addresses are not.
    const struct process *process =
        location->module || location->code != NO_ID ? NULL : location->process;
    uint64_t hash = hash_pair(location->offset * 2 + location->is_return,
                              ((uintptr_t)location->module ^ (uintptr_t)process) + location->code);
    struct probe probe = index_probe(&interner->locations, hash);
    for (uint32_t id; index_next(&interner->locations, &probe, &id);) {
        const struct location *known = &interner->tables.locations.items[id];
        if (known->offset == location->offset && known->module == location->module &&
            known->code == location->code && known->kind == location->kind &&
            known->is_return == location->is_return &&
            known->is_ambiguous == location->is_ambiguous &&
            (!process || known->process == process))
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.locations.count;
    index_add(&interner->locations, hash, id);
    vec_push(&interner->tables.locations, *location);
    return id;
}

uint32_t intern_stack(struct interner *interner, const uint32_t *locations, size_t count,
                      enum walk_end end)
{
    struct sample_tables *tables = &interner->tables;
    size_t size = count * sizeof *locations;
    uint64_t hash = hash_bytes(locations, size, 0) + end;
    struct probe probe = index_probe(&interner->stacks, hash);
    for (uint32_t id; index_next(&interner->stacks, &probe, &id);) {
        const struct stack *known = &tables->stacks.items[id];
        if (known->count == count && known->end == end &&
            memcmp(tables->stack_locations.items + known->first, locations, size) == 0)
            return id;
    }
    if (tables->stack_locations.count > UINT32_MAX - count)
        out_of_memory();
    uint32_t id = (uint32_t)tables->stacks.count;
    index_add(&interner->stacks, hash, id);
    vec_push(&tables->stacks,
             (struct stack){(uint32_t)tables->stack_locations.count, (uint32_t)count, end});
    vec_append(&tables->stack_locations, locations, count);
    return id;
}

uint32_t intern_thread(struct interner *interner, const struct thread *thread)
{
    uint64_t hash = hash_pair(key_of_pair(thread->pid, thread->tid), (uintptr_t)thread->process);
    struct probe probe = index_probe(&interner->threads, hash);
    for (uint32_t id; index_next(&interner->threads, &probe, &id);) {
        const struct thread *known = &interner->tables.threads.items[id];
        if (known->pid == thread->pid && known->tid == thread->tid &&
            known->process == thread->process)
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.threads.count;
    index_add(&interner->threads, hash, id);
    vec_push(&interner->tables.threads, *thread);
    return id;
}

uint32_t intern_sample(struct interner *interner, const struct sample *sample)
{
    uint64_t hash = hash_pair(key_of_pair(sample->stack, sample->thread), sample->type);
    struct probe probe = index_probe(&interner->samples, hash);
    for (uint32_t id; index_next(&interner->samples, &probe, &id);) {
        struct sample *known = &interner->tables.samples.items[id];
        if (known->stack == sample->stack && known->thread == sample->thread &&
            known->type == sample->type && fold_sample(known, sample))
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.samples.count;
    index_add(&interner->samples, hash, id);
    vec_push(&interner->tables.samples, *sample);
    return id;
}

void interner_join(struct interner *interner, const struct sample_tables *other, bool keeps_times)
{
    u32_vec locations = {0}, stacks = {0}, threads = {0}, stack = {0};
    vec_each (location, &other->locations)
        vec_push(&locations, intern_location(interner, location));
    vec_each (thread, &other->threads)
        vec_push(&threads, intern_thread(interner, thread));
    vec_each (theirs, &other->stacks) {
        vec_reserve(&stack, theirs->count);
        for (uint32_t i = 0; i < theirs->count; i++)
            stack.items[i] = locations.items[other->stack_locations.items[theirs->first + i]];
        vec_push(&stacks, intern_stack(interner, stack.items, theirs->count, theirs->end));
    }
    vec_each (theirs, &other->samples) {
        struct sample sample = *theirs;
        sample.stack = stacks.items[sample.stack];
        sample.thread = threads.items[sample.thread];
        if (keeps_times)
            vec_push(&interner->tables.samples, sample);
        else
            intern_sample(interner, &sample);
    }
    interner->tables.start_ns = MIN(interner->tables.start_ns, other->start_ns);
    interner->tables.end_ns = MAX(interner->tables.end_ns, other->end_ns);
    vec_free(&locations);
    vec_free(&stacks);
    vec_free(&threads);
    vec_free(&stack);
}

void interner_finish(struct interner *interner)
{
    index_free(&interner->locations);
    index_free(&interner->stacks);
    index_free(&interner->threads);
    index_free(&interner->samples);
}
