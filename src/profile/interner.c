#include "profile/interner.h"

#include "profile/tallies.h"

// Each lookup would wait for memory several times in a row, so a group's are fetched together.
enum { GROUP = 32 };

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
    index_each (id, &interner->location_index, hash) {
        const struct location *known = &interner->tables.locations.items[id];
        if (known->offset == location->offset && known->module == location->module &&
            known->code == location->code && known->kind == location->kind &&
            known->is_return == location->is_return &&
            known->is_ambiguous == location->is_ambiguous &&
            known->named_frame == location->named_frame && (!process || known->process == process))
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.locations.count;
    index_add(&interner->location_index, hash, id);
    vec_push(&interner->tables.locations, *location);
    return id;
}

uint32_t intern_thread(struct interner *interner, const struct thread *thread)
{
    uint64_t hash = thread_key(thread);
    index_each (id, &interner->thread_index, hash) {
        const struct thread *known = &interner->tables.threads.items[id];
        if (known->pid == thread->pid && known->tid == thread->tid &&
            known->process == thread->process && known->name == thread->name)
            return id;
    }
    uint32_t id = (uint32_t)interner->tables.threads.count;
    index_add(&interner->thread_index, hash, id);
    vec_push(&interner->tables.threads, *thread);
    return id;
}

static size_t length_of(const struct stack *shape)
{
    return shape->count - 1 + (size_t)shape->branch_count * BRANCH_IDS;
}

static uint64_t hash_of_callers(const uint32_t *ids, struct stack shape)
{
    return hash_bytes(ids, length_of(&shape) * sizeof *ids, 0) + shape.end;
}

static uint32_t intern_hashed_callers(struct interner *interner, const uint32_t *ids,
                                      struct stack shape, uint64_t hash)
{
    u32_vec *all = &interner->tables.stack_locations;
    size_t length = length_of(&shape);
    index_each (id, &interner->callers_index, hash) {
        const struct stack *known = &interner->callers.items[id];
        if (known->count == shape.count && known->end == shape.end &&
            known->branch_count == shape.branch_count && known->is_blocked == shape.is_blocked &&
            memcmp(all->items + known->first, ids, length * sizeof *ids) == 0)
            return id;
    }
    if (all->count > UINT32_MAX - length)
        out_of_memory();
    uint32_t id = (uint32_t)interner->callers.count;
    index_add(&interner->callers_index, hash, id);
    shape.first = (uint32_t)all->count;
    vec_push(&interner->callers, shape);
    vec_append(all, ids, length);
    return id;
}

uint32_t intern_callers(struct interner *interner, const uint32_t *ids, struct stack shape)
{
    return intern_hashed_callers(interner, ids, shape, hash_of_callers(ids, shape));
}

static void intern_tally(struct interner *interner, const struct tally *tally, uint64_t hash)
{
    index_each (id, &interner->tally_index, hash) {
        struct tally *known = &interner->tallies.items[id];
        if (known->callers == tally->callers && known->leaf == tally->leaf &&
            known->origin == tally->origin && fold_tally(tally, &known->count, &known->weight))
            return;
    }
    index_add(&interner->tally_index, hash, (uint32_t)interner->tallies.count);
    vec_push(&interner->tallies, *tally);
}

void intern_tallies(struct interner *interner, const struct tally *tallies, size_t count)
{
    for (size_t done = 0; done < count; done += GROUP) {
        const struct tally *group = tallies + done;
        size_t size = MIN(count - done, GROUP);
        uint64_t hashes[GROUP];
        for (size_t i = 0; i < size; i++) {
            hashes[i] = hash_pair(group[i].origin, key_of_pair(group[i].callers, group[i].leaf));
            index_prefetch(&interner->tally_index, hashes[i]);
        }
        for (size_t i = 0; i < size; i++) {
            uint32_t id = index_first_candidate(&interner->tally_index, hashes[i]);
            if (id == NO_ID)
                continue;
            __builtin_prefetch(&interner->tallies.items[id]);
            __builtin_prefetch(&interner->tallies.items[id].origin);
        }
        for (size_t i = 0; i < size; i++)
            intern_tally(interner, &group[i], hashes[i]);
    }
}

static void prefetch_callers(const struct interner *interner, const uint64_t *hashes, size_t count)
{
    const struct stack *candidates[GROUP];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = index_first_candidate(&interner->callers_index, hashes[i]);
        if (id != NO_ID)
            __builtin_prefetch(candidates[found++] = &interner->callers.items[id]);
    }
    for (size_t i = 0; i < found; i++) {
        const uint32_t *ids = interner->tables.stack_locations.items + candidates[i]->first;
        __builtin_prefetch(ids);
        __builtin_prefetch(ids + candidates[i]->count - 1);
    }
}

static void renumber(const struct stack *shape, uint32_t *ids, const uint32_t *new_ids)
{
    for (const uint32_t *end = ids + shape->count - 1; ids < end; ids++)
        *ids = new_ids[*ids];
    for (uint32_t i = 0; i < shape->branch_count; i++, ids += BRANCH_IDS) {
        ids[0] = new_ids[ids[0]];
        ids[1] = new_ids[ids[1]];
    }
}

// These two return the new number for each of `other`'s.

static uint32_t *join_callers(struct interner *interner, struct interner *other,
                              const uint32_t *locations)
{
    uint32_t *new_ids = xcalloc(other->callers.count, sizeof *new_ids);
    uint32_t *all = other->tables.stack_locations.items;
    for (size_t done = 0; done < other->callers.count; done += GROUP) {
        const struct stack *group = other->callers.items + done;
        size_t count = MIN(other->callers.count - done, GROUP);
        uint64_t hashes[GROUP];
        for (size_t i = 0; i < count; i++) {
            renumber(&group[i], all + group[i].first, locations);
            hashes[i] = hash_of_callers(all + group[i].first, group[i]);
            index_prefetch(&interner->callers_index, hashes[i]);
        }
        prefetch_callers(interner, hashes, count);
        for (size_t i = 0; i < count; i++)
            new_ids[done + i] =
                intern_hashed_callers(interner, all + group[i].first, group[i], hashes[i]);
    }
    return new_ids;
}

static uint32_t *join_origins(struct interner *interner, const struct interner *other)
{
    uint32_t *new_ids = xcalloc(other->origins.entries.count, sizeof *new_ids);
    vec_each (origin, &other->origins.entries) {
        uint32_t thread = intern_thread(interner, &other->tables.threads.items[origin->key >> 32]);
        new_ids[origin->value] =
            id_map_number(&interner->origins, key_of_pair(thread, (uint32_t)origin->key));
    }
    return new_ids;
}

static void free_indexes(struct interner *interner)
{
    index_free(&interner->location_index);
    index_free(&interner->callers_index);
    index_free(&interner->thread_index);
    index_free(&interner->tally_index);
}

static void free_all_but_tables(struct interner *interner)
{
    free_indexes(interner);
    vec_free(&interner->callers);
    id_map_free(&interner->origins);
    vec_free(&interner->tallies);
}

void interner_join(struct interner *interner, struct interner *other)
{
    free_indexes(other);
    AUTO_FREE uint32_t *locations = xcalloc(other->tables.locations.count, sizeof *locations);
    for (size_t i = 0; i < other->tables.locations.count; i++)
        locations[i] = intern_location(interner, &other->tables.locations.items[i]);
    AUTO_FREE uint32_t *callers = join_callers(interner, other, locations);
    AUTO_FREE uint32_t *origins = join_origins(interner, other);
    interner->tables.start_ns = MIN(interner->tables.start_ns, other->tables.start_ns);
    interner->tables.end_ns = MAX(interner->tables.end_ns, other->tables.end_ns);
    sample_tables_free(&other->tables);
    vec_reserve(&interner->tallies, other->tallies.count);
    vec_each (tally, &other->tallies)
        interner->tallies.items[interner->tallies.count++] =
            (struct tally){tally->time_ns,          tally->weight,          tally->count,
                           callers[tally->callers], locations[tally->leaf], origins[tally->origin]};
    free_all_but_tables(other);
}

struct sample_tables interner_finish(struct interner *interner, bool keeps_times)
{
    free_indexes(interner);
    tallies_to_samples(interner, keeps_times);
    free_all_but_tables(interner);
    return interner->tables;
}
