#include "profile/interner.h"

#include "base/map.h"

enum { JOIN_GROUP = 32 };

uint32_t intern_location(struct interner *interner, const struct location *location)
{
    // A binary's locations are shared by all processes; bare addresses are not.
    const struct process *process =
        location->module || location->code != NO_ID || location->kind == LOCATION_NAMED
            ? NULL
            : location->process;
    uint64_t hash = hash_pair(location->offset * 2 + location->is_return,
                              ((uintptr_t)location->module ^ (uintptr_t)process) + location->code +
                                  location->named_frame);
    struct probe probe = index_probe(&interner->locations, hash);
    for (uint32_t id; index_next(&interner->locations, &probe, &id);) {
        const struct location *known = &interner->tables.locations.items[id];
        if (known->offset == location->offset && known->module == location->module &&
            known->code == location->code && known->kind == location->kind &&
            known->is_return == location->is_return &&
            known->is_ambiguous == location->is_ambiguous &&
            known->named_frame == location->named_frame && (!process || known->process == process))
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.locations.count;
    index_add(&interner->locations, hash, id);
    vec_push(&interner->tables.locations, *location);
    return id;
}

static uint64_t hash_of_stack(const uint32_t *ids, struct stack stack)
{
    return hash_bytes(ids, stack_length(&stack) * sizeof *ids, 0) + stack.end;
}

static uint32_t intern_hashed_stack(struct interner *interner, const uint32_t *ids,
                                    struct stack stack, uint64_t hash)
{
    struct sample_tables *tables = &interner->tables;
    size_t count = stack_length(&stack);
    struct probe probe = index_probe(&interner->stacks, hash);
    for (uint32_t id; index_next(&interner->stacks, &probe, &id);) {
        const struct stack *known = &tables->stacks.items[id];
        if (known->count == stack.count && known->end == stack.end &&
            known->branch_count == stack.branch_count &&
            memcmp(tables->stack_locations.items + known->first, ids, count * sizeof *ids) == 0)
            return id;
    }
    if (tables->stack_locations.count > UINT32_MAX - count)
        out_of_memory();
    uint32_t id = (uint32_t)tables->stacks.count;
    index_add(&interner->stacks, hash, id);
    stack.first = (uint32_t)tables->stack_locations.count;
    vec_push(&tables->stacks, stack);
    vec_append(&tables->stack_locations, ids, count);
    return id;
}

uint32_t intern_stack(struct interner *interner, const uint32_t *ids, struct stack stack)
{
    return intern_hashed_stack(interner, ids, stack, hash_of_stack(ids, stack));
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

static bool folds_into(struct sample *known, const struct sample *sample)
{
    return known->stack == sample->stack && known->thread == sample->thread &&
           known->type == sample->type && fold_sample(known, sample);
}

uint32_t intern_sample(struct interner *interner, const struct sample *sample)
{
    // Most stacks have one sample, which needs no hashing.
    while (interner->first_samples.count <= sample->stack)
        vec_push(&interner->first_samples, NO_ID);
    struct sample *samples = interner->tables.samples.items;
    uint32_t *first = &interner->first_samples.items[sample->stack];
    uint32_t added = (uint32_t)interner->tables.samples.count;
    if (*first == NO_ID) {
        *first = added;
    } else if (folds_into(&samples[*first], sample)) {
        return *first;
    } else {
        uint64_t hash = hash_pair(key_of_pair(sample->stack, sample->thread), sample->type);
        struct probe probe = index_probe(&interner->samples, hash);
        for (uint32_t id; index_next(&interner->samples, &probe, &id);)
            if (folds_into(&samples[id], sample))
                return id;
        index_add(&interner->samples, hash, added);
    }
    vec_push(&interner->tables.samples, *sample);
    return added;
}

// Each lookup would wait for memory three times in a row, so a group's are fetched together.
static void prefetch_stacks(const struct interner *interner, const uint64_t *hashes, size_t count)
{
    const struct stack *candidates[JOIN_GROUP];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct probe probe = index_probe(&interner->stacks, hashes[i]);
        uint32_t id;
        if (index_next(&interner->stacks, &probe, &id))
            __builtin_prefetch(candidates[found++] = &interner->tables.stacks.items[id]);
    }
    for (size_t i = 0; i < found; i++) {
        const uint32_t *locations = interner->tables.stack_locations.items + candidates[i]->first;
        __builtin_prefetch(locations);
        __builtin_prefetch(locations + candidates[i]->count - 1);
    }
}

static void renumber(const struct stack *stack, uint32_t *all, const uint32_t *new_ids)
{
    uint32_t *id = all + stack->first;
    for (const uint32_t *end = id + stack->count; id < end; id++)
        *id = new_ids[*id];
    for (uint32_t i = 0; i < stack->branch_count; i++, id += BRANCH_IDS) {
        id[0] = new_ids[id[0]];
        id[1] = new_ids[id[1]];
    }
}

static void join_stacks(struct interner *interner, struct sample_tables *other, u32_vec *ret)
{
    u32_vec locations = {0};
    index_reserve(&interner->locations, interner->locations.count + other->locations.count);
    vec_each (location, &other->locations)
        vec_push(&locations, intern_location(interner, location));
    vec_free(&other->locations);
    for (size_t i = 0; locations.items && i < other->stacks.count; i++)
        renumber(&other->stacks.items[i], other->stack_locations.items, locations.items);
    vec_free(&locations);

    const uint32_t *all = other->stack_locations.items;
    for (size_t done = 0; done < other->stacks.count; done += JOIN_GROUP) {
        const struct stack *group = other->stacks.items + done;
        size_t count = MIN(other->stacks.count - done, JOIN_GROUP);
        uint64_t hashes[JOIN_GROUP];
        for (size_t i = 0; i < count; i++) {
            hashes[i] = hash_of_stack(all + group[i].first, group[i]);
            index_prefetch(&interner->stacks, hashes[i]);
        }
        prefetch_stacks(interner, hashes, count);
        for (size_t i = 0; i < count; i++)
            vec_push(ret, intern_hashed_stack(interner, all + group[i].first, group[i], hashes[i]));
    }
    vec_free(&other->stack_locations);
}

void interner_join(struct interner *interner, struct sample_tables *other, bool keeps_times)
{
    u32_vec stacks = {0}, threads = {0};
    join_stacks(interner, other, &stacks);
    vec_each (thread, &other->threads)
        vec_push(&threads, intern_thread(interner, thread));
    for (size_t i = 0; stacks.items && threads.items && i < other->samples.count; i++) {
        struct sample sample = other->samples.items[i];
        sample.stack = stacks.items[sample.stack];
        sample.thread = threads.items[sample.thread];
        if (keeps_times)
            vec_push(&interner->tables.samples, sample);
        else
            intern_sample(interner, &sample);
    }
    interner->tables.start_ns = MIN(interner->tables.start_ns, other->start_ns);
    interner->tables.end_ns = MAX(interner->tables.end_ns, other->end_ns);
    vec_free(&stacks);
    vec_free(&threads);
}

void interner_finish(struct interner *interner)
{
    index_free(&interner->locations);
    index_free(&interner->stacks);
    index_free(&interner->threads);
    index_free(&interner->samples);
    vec_free(&interner->first_samples);
}
