#include "profile/gather.h"

#include "base/parallel.h"
#include "profile/chain.h"
#include "profile/interner.h"
#include "unwind/unwinder.h"

enum { ADDRESS_SLOTS = 1 << 14, THREAD_SLOTS = 64, MIN_CHUNKS_PER_THREAD = 4 };

// An answer, and the times for which it holds.
struct remembered {
    uint64_t from_ns, until_ns;
    uint32_t id;
};

struct address_slot {
    uint64_t address;
    uintptr_t context; // the process, with the mode and `is_return` in its low bits
    struct remembered location;
};

struct known_chain {
    struct hash128 hash;
    uint64_t from_ns, until_ns;
    uint32_t stack;
    uint32_t last_sample; // that used it, or NO_ID
};

struct thread_slot {
    uint32_t pid, tid, thread;
    const struct process *process;
};

struct worker {
    const struct replay *replay;
    size_t first_chunk, end_chunk;
    bool keeps_times;
    const struct process *kernel_process;
    struct module *kernel;

    struct interner interner;
    struct unwinder *unwinder;
    struct address_slot *addresses;
    struct thread_slot threads[THREAD_SLOTS];
    VEC(struct known_chain) chains;
    struct hash_index chain_index;
    u32_vec stack;
};

static struct remembered locate(struct worker *worker, const struct process *process,
                                const struct chain_walk *at, uint64_t time_ns)
{
    struct location location = {.address = at->address,
                                .offset = at->address,
                                .process = process,
                                .code = NO_ID,
                                .kind = LOCATION_UNMAPPED,
                                .is_return = at->is_return};
    if (at->mode == MODE_OTHER)
        return (struct remembered){0, 0, intern_location(&worker->interner, &location)};

    struct owner owner = space_owner(worker->replay->space, process, at->address, time_ns);
    location.code = owner.code;
    location.is_ambiguous = owner.is_ambiguous;
    if (owner.mapping && owner.mapping->module) {
        location.module = owner.mapping->module;
        location.offset = mapping_offset(owner.mapping, at->address);
    } else if (at->mode == MODE_KERNEL) {
        location.module = worker->kernel;
    }
    if (location.module)
        location.kind = LOCATION_BINARY;
    else if (owner.mapping || owner.code != NO_ID)
        location.kind = LOCATION_MEMORY;
    return (struct remembered){owner.from_ns, owner.until_ns,
                               intern_location(&worker->interner, &location)};
}

static const struct remembered *location_at(struct worker *worker, const struct process *process,
                                            const struct chain_walk *at, uint64_t time_ns)
{
    if (at->mode == MODE_KERNEL)
        process = worker->kernel_process;
    uintptr_t context = (uintptr_t)process | (uintptr_t)at->mode << 1 | at->is_return;
    struct address_slot *slot =
        &worker->addresses[((at->address ^ context << 20) * 0x9e3779b97f4a7c15u >> 40) %
                           ADDRESS_SLOTS];
    if (slot->address != at->address || slot->context != context ||
        time_ns < slot->location.from_ns || time_ns >= slot->location.until_ns)
        *slot = (struct address_slot){at->address, context, locate(worker, process, at, time_ns)};
    return &slot->location;
}

static uint32_t finish_stack(struct worker *worker, enum walk_end end)
{
    u32_vec *stack = &worker->stack;
    // Code without frame pointers leaves the kernel's walk to end in garbage.
    const struct location *locations = worker->interner.tables.locations.items;
    while (end != WALK_COMPLETE && stack->count > 1 &&
           locations[vec_last(stack)].kind == LOCATION_UNMAPPED)
        stack->count--;
    if (end != WALK_UNTOLD && end != WALK_COMPLETE) {
        struct location root = {.code = NO_ID, .kind = LOCATION_TRUNCATED};
        vec_push(stack, intern_location(&worker->interner, &root));
    }
    return intern_stack(&worker->interner, stack->items, stack->count, end);
}

static void resolve_chain(struct worker *worker, const struct process *process,
                          const struct sample_event *sample, struct words chain,
                          struct known_chain *ret)
{
    u32_vec *stack = &worker->stack;
    stack->count = 0;
    vec_reserve(stack, chain.count + 1);
    uint64_t from_ns = 0, until_ns = UINT64_MAX;
    struct chain_walk walk = chain_begin(sample, chain);
    while (chain_next(&walk)) {
        const struct remembered *location = location_at(worker, process, &walk, sample->time_ns);
        from_ns = MAX(from_ns, location->from_ns);
        until_ns = MIN(until_ns, location->until_ns);
        stack->items[stack->count++] = location->id;
    }
    enum walk_end end = chain_end(chain);
    uint32_t max_frames = worker->replay->source->log.types.items[sample->type].max_frames;
    if (end == WALK_UNTOLD && max_frames && walk.address_count >= max_frames)
        end = WALK_TOO_DEEP;
    *ret = (struct known_chain){ret->hash, from_ns, until_ns, finish_stack(worker, end), NO_ID};
}

// A chain is resolved once, for as long as all its code lives.
static struct known_chain *chain_of(struct worker *worker, const struct process *process,
                                    const struct sample_event *sample, struct words chain)
{
    uint64_t context = (uintptr_t)process + ((uint64_t)sample->type << 48) + sample->mode;
    struct hash128 hash =
        hash_bytes_wide(chain.bytes, (size_t)chain.count * 8, hash_pair(context, sample->ip));
    struct known_chain *known = NULL;
    struct probe probe = index_probe(&worker->chain_index, hash.low);
    for (uint32_t id; !known && index_next(&worker->chain_index, &probe, &id);) {
        struct known_chain *candidate = &worker->chains.items[id];
        if (candidate->hash.low == hash.low && candidate->hash.high == hash.high)
            known = candidate;
    }
    if (!known) {
        index_add(&worker->chain_index, hash.low, (uint32_t)worker->chains.count);
        vec_push(&worker->chains, (struct known_chain){.hash = hash});
        known = &vec_last(&worker->chains);
    }
    if (sample->time_ns < known->from_ns || sample->time_ns >= known->until_ns)
        resolve_chain(worker, process, sample, chain, known);
    return known;
}

static const struct thread_slot *thread_of(struct worker *worker, const struct sample_event *sample)
{
    struct thread_slot *slot = &worker->threads[sample->tid % THREAD_SLOTS];
    if (slot->process && slot->tid == sample->tid && slot->pid == sample->pid &&
        process_lives_at(slot->process, sample->time_ns))
        return slot;
    struct thread thread = {.pid = sample->pid, .tid = sample->tid};
    thread.process = space_process(worker->replay->space, sample->pid, sample->time_ns);
    *slot = (struct thread_slot){thread.pid, thread.tid, intern_thread(&worker->interner, &thread),
                                 thread.process};
    return slot;
}

static void take_sample(void *context, const struct sample_event *event)
{
    struct worker *worker = context;
    const struct thread_slot *thread = thread_of(worker, event);
    struct words chain = event->chain;
    if (event->stack) {
        if (!worker->unwinder)
            worker->unwinder =
                unwinder_create(worker->replay->space, worker->replay->source->log.architecture);
        chain = unwinder_walk(worker->unwinder, thread->process, event);
    }
    struct known_chain *known = chain_of(worker, thread->process, event, chain);
    struct sample sample = {event->time_ns, event->period, known->stack,
                            thread->thread, event->count,  event->type};

    struct sample_tables *tables = &worker->interner.tables;
    tables->start_ns = MIN(tables->start_ns, sample.time_ns);
    tables->end_ns = MAX(tables->end_ns, sample.time_ns);
    if (worker->keeps_times) {
        vec_push(&tables->samples, sample);
        return;
    }
    struct sample *last =
        known->last_sample == NO_ID ? NULL : &tables->samples.items[known->last_sample];
    if (!last || last->thread != sample.thread || !fold_sample(last, &sample))
        known->last_sample = intern_sample(&worker->interner, &sample);
}

static void run_worker(void *job)
{
    struct worker *worker = job;
    const struct source *source = worker->replay->source;
    worker->addresses = xcalloc(ADDRESS_SLOTS, sizeof *worker->addresses);
    worker->interner.tables.start_ns = UINT64_MAX;
    source->format->read_samples(source, worker->first_chunk, worker->end_chunk,
                                 (struct sample_sink){take_sample, worker});
    unwinder_destroy(worker->unwinder);
    free(worker->addresses);
    vec_free(&worker->chains);
    index_free(&worker->chain_index);
    vec_free(&worker->stack);
}

static void name_threads(const struct space *space, struct sample_tables *tables)
{
    vec_each (thread, &tables->threads) {
        const char *process_name = space_thread_name(space, thread->process, thread->pid);
        const char *name = space_thread_name(space, thread->process, thread->tid);
        thread->process_name = process_name ? process_name : name ? name : UNKNOWN_NAME;
        thread->name = name ? name : thread->process_name;
    }
}

void gather_samples(const struct replay *replay, bool keeps_times, struct sample_tables *ret)
{
    size_t chunks = replay->source->chunk_count;
    size_t count = MAX(MIN(parallel_width(), chunks / MIN_CHUNKS_PER_THREAD), 1);
    AUTO_FREE struct worker *workers = xcalloc(count, sizeof *workers);
    for (size_t i = 0; i < count; i++)
        workers[i] = (struct worker){.replay = replay,
                                     .first_chunk = chunks * i / count,
                                     .end_chunk = chunks * (i + 1) / count,
                                     .keeps_times = keeps_times,
                                     .kernel_process = space_process(replay->space, KERNEL_PID, 0),
                                     .kernel = space_kernel(replay->space)};
    parallel_run(workers, count, sizeof *workers, run_worker);

    for (size_t i = 1; i < count; i++) {
        interner_finish(&workers[i].interner);
        interner_join(&workers[0].interner, &workers[i].interner.tables, keeps_times);
        sample_tables_free(&workers[i].interner.tables);
    }
    interner_finish(&workers[0].interner);
    *ret = workers[0].interner.tables;
    ret->start_ns = MIN(ret->start_ns, ret->end_ns);
    name_threads(replay->space, ret);
}

void sample_tables_free(struct sample_tables *tables)
{
    vec_free(&tables->samples);
    vec_free(&tables->stacks);
    vec_free(&tables->stack_locations);
    vec_free(&tables->locations);
    vec_free(&tables->threads);
}
