#include "profile/gather.h"

#include "base/map.h"
#include "base/parallel.h"
#include "profile/chain.h"
#include "profile/frame_placer.h"
#include "profile/interner.h"
#include "unwind/unwinder.h"

enum {
    LASTING_SLOTS = 1 << 15,
    PASSING_SLOTS = 1 << 11,
    THREAD_SLOTS = 64,
    BYTES_PER_CHAIN_SLOT = 400,
    MAX_CHAIN_SLOTS = 1 << 17,
    BATCH_SAMPLES = 32,
    MIN_CHUNKS_PER_THREAD = 4,
    MAX_BRANCHES = 1 << 16,
};

// An answer, and the times for which it holds.
struct remembered {
    uint64_t from_ns, until_ns;
    uint32_t id;
};

struct address_slot {
    uint64_t address, from_ns, until_ns;
    uint32_t context; // the process's number, then the mode and `is_return`
    uint32_t location;
};

// 96 bits of a chain's hash, and those that chose the slot, stand for the chain.
struct chain_slot {
    uint64_t hash_high;
    uint32_t hash_middle;
    uint32_t id; // of its stack or, where samples are folded, of its sample
    uint64_t from_ns, until_ns;
};

// Samples wait in a batch while the memory that they will need is fetched.
struct waiting_sample {
    struct sample sample;
    const struct process *process;
    uint32_t process_number;
    uint64_t ip;
    enum cpu_mode mode;
    uint32_t chain_start, chain_count; // in the batch's words
    struct hash128 hash;
};

struct thread_slot {
    uint32_t pid, tid, thread;
    const struct process *process;
};

struct worker {
    const struct replay *replay;
    size_t first_chunk, end_chunk;
    bool keeps_times, keeps_branches;
    const struct frame_placer *placer; // NULL unless frames come named
    const struct process *kernel_process;
    struct module *kernel;

    struct interner interner;
    struct unwinder *unwinder;
    struct address_slot *addresses;
    struct thread_slot threads[THREAD_SLOTS];
    struct chain_slot *chains; // in pairs
    size_t chain_mask;
    struct waiting_sample batch[BATCH_SAMPLES];
    size_t batch_count;
    struct buffer batch_words;
    struct words branches; // of the one sample in the batch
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
    uint32_t named =
        named_frame_of_word(at->address, worker->replay->source->log.named_frames.count);
    if (named != NO_ID) {
        struct owner owner = place_named_frame(worker->placer, named, time_ns, &location);
        return (struct remembered){owner.from_ns, owner.until_ns,
                                   intern_location(&worker->interner, &location)};
    }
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

static bool answers(const struct address_slot *slot, const struct address_slot *question)
{
    return slot->address == question->address && slot->context == question->context &&
           question->from_ns >= slot->from_ns && question->from_ns < slot->until_ns;
}

static const struct address_slot *location_at(struct worker *worker,
                                              const struct waiting_sample *waiting,
                                              const struct chain_walk *at)
{
    uint64_t time_ns = waiting->sample.time_ns;
    bool is_kernel = at->mode == MODE_KERNEL;
    struct address_slot asked = {.address = at->address,
                                 .from_ns = time_ns,
                                 .context = (is_kernel ? 0 : waiting->process_number) << 3 |
                                            at->mode << 1 | at->is_return};
    size_t hash =
        (size_t)((at->address ^ (uint64_t)asked.context << 32) * 0x9e3779b97f4a7c15u >> 40);
    struct address_slot *pair = &worker->addresses[hash % LASTING_SLOTS & ~(size_t)1];
    // Code that comes and goes has slots of its own, lest it push out all that stays.
    struct address_slot *passing = &worker->addresses[LASTING_SLOTS + hash % PASSING_SLOTS];
    if (answers(&pair[0], &asked))
        return &pair[0];
    if (answers(&pair[1], &asked))
        return &pair[1];
    if (answers(passing, &asked))
        return passing;

    struct remembered found =
        locate(worker, is_kernel ? worker->kernel_process : waiting->process, at, time_ns);
    bool lasts = found.until_ns == UINT64_MAX;
    if (lasts)
        pair[1] = pair[0];
    struct address_slot *slot = lasts ? pair : passing;
    *slot =
        (struct address_slot){at->address, found.from_ns, found.until_ns, asked.context, found.id};
    return slot;
}

static void trim_stack(struct worker *worker, enum walk_end end)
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
}

static void push_branch_end(struct worker *worker, const struct waiting_sample *waiting,
                            uint64_t address, struct remembered *stack)
{
    struct chain_walk at = {.address = address, .mode = address >> 63 ? MODE_KERNEL : MODE_USER};
    const struct address_slot *known = location_at(worker, waiting, &at);
    stack->from_ns = MAX(stack->from_ns, known->from_ns);
    stack->until_ns = MIN(stack->until_ns, known->until_ns);
    vec_push(&worker->stack, known->location);
}

// Returns how many there are. Hardware leaves zeros in the entries that it has not filled.
static uint32_t push_branches(struct worker *worker, const struct waiting_sample *waiting,
                              struct remembered *stack)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i + BRANCH_WORDS <= worker->branches.count && count < MAX_BRANCHES;
         i += BRANCH_WORDS) {
        uint64_t from = word_at(worker->branches, i), to = word_at(worker->branches, i + 1);
        if (!from && !to)
            continue;
        push_branch_end(worker, waiting, from, stack);
        push_branch_end(worker, waiting, to, stack);
        vec_push(&worker->stack, word_at(worker->branches, i + 2) & 1);
        count++;
    }
    return count;
}

static struct remembered resolve_chain(struct worker *worker, const struct waiting_sample *waiting)
{
    struct words chain = {worker->batch_words.items + waiting->chain_start, waiting->chain_count};
    u32_vec *stack = &worker->stack;
    stack->count = 0;
    vec_reserve(stack, chain.count + 1);
    uint64_t from_ns = 0, until_ns = UINT64_MAX;
    struct chain_walk walk = chain_begin_at(waiting->ip, waiting->mode, chain);
    while (chain_next(&walk)) {
        const struct address_slot *known = location_at(worker, waiting, &walk);
        from_ns = MAX(from_ns, known->from_ns);
        until_ns = MIN(until_ns, known->until_ns);
        stack->items[stack->count++] = known->location;
    }
    enum walk_end end = chain_end(chain);
    uint32_t max_frames = worker->replay->source->log.types.items[waiting->sample.type].max_frames;
    if (end == WALK_UNTOLD && max_frames && walk.address_count >= max_frames)
        end = WALK_TOO_DEEP;
    trim_stack(worker, end);
    struct remembered result = {from_ns, until_ns};
    struct stack shape = {.count = (uint32_t)stack->count, .end = end};
    if (worker->branches.count)
        shape.branch_count = push_branches(worker, waiting, &result);
    result.id = intern_stack(&worker->interner, stack->items, shape);
    return result;
}

static struct chain_slot *pair_of(const struct worker *worker, struct hash128 hash)
{
    return &worker->chains[hash.low & worker->chain_mask & ~(size_t)1];
}

// A chain is resolved once, for as long as all its code lives. NULL if it is not known.
static struct chain_slot *find_chain(const struct worker *worker,
                                     const struct waiting_sample *waiting)
{
    struct chain_slot *pair = pair_of(worker, waiting->hash);
    for (struct chain_slot *slot = pair; slot < pair + 2; slot++)
        if (slot->hash_high == waiting->hash.high && slot->hash_middle == waiting->hash.low >> 32 &&
            waiting->sample.time_ns >= slot->from_ns && waiting->sample.time_ns < slot->until_ns)
            return slot;
    return NULL;
}

static void add_sample(struct worker *worker, struct waiting_sample *waiting)
{
    struct sample_tables *tables = &worker->interner.tables;
    struct sample *sample = &waiting->sample;
    const struct chain_slot *known = find_chain(worker, waiting);
    if (known && worker->keeps_times) {
        sample->stack = known->id;
        vec_push(&tables->samples, *sample);
    } else if (!known || !fold_sample(&tables->samples.items[known->id], sample)) {
        struct remembered stack = resolve_chain(worker, waiting);
        sample->stack = stack.id;
        if (worker->keeps_times)
            vec_push(&tables->samples, *sample);
        struct chain_slot *pair = pair_of(worker, waiting->hash);
        if (pair[0].until_ns > sample->time_ns)
            pair[1] = pair[0];
        pair[0] = (struct chain_slot){
            waiting->hash.high, (uint32_t)(waiting->hash.low >> 32),
            worker->keeps_times ? stack.id : intern_sample(&worker->interner, sample),
            stack.from_ns, stack.until_ns};
    }
}

static void add_batch(struct worker *worker)
{
    for (size_t i = 0; !worker->keeps_times && i < worker->batch_count; i++) {
        const struct chain_slot *known = find_chain(worker, &worker->batch[i]);
        if (known)
            __builtin_prefetch(&worker->interner.tables.samples.items[known->id]);
    }
    for (size_t i = 0; i < worker->batch_count; i++)
        add_sample(worker, &worker->batch[i]);
    worker->batch_count = worker->batch_words.count = 0;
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
    struct sample_tables *tables = &worker->interner.tables;
    tables->start_ns = MIN(tables->start_ns, event->time_ns);
    tables->end_ns = MAX(tables->end_ns, event->time_ns);

    size_t chain_bytes = (size_t)chain.count * 8;
    uint32_t owner = worker->keeps_times ? process_number(thread->process) : thread->thread;
    uint64_t seed = key_of_pair(owner, event->type * 4 + event->mode);
    struct waiting_sample *waiting = &worker->batch[worker->batch_count++];
    *waiting = (struct waiting_sample){
        .sample = {event->time_ns, event->period, NO_ID, thread->thread, event->count, event->type},
        .process = thread->process,
        .process_number = process_number(thread->process),
        .ip = event->ip,
        .mode = event->mode,
        .chain_start = (uint32_t)worker->batch_words.count,
        .chain_count = chain.count,
        .hash = hash_bytes_wide(chain.bytes, chain_bytes, hash_pair(seed, event->ip)),
    };
    __builtin_prefetch(pair_of(worker, waiting->hash));
    vec_append(&worker->batch_words, chain.bytes, chain_bytes);
    if (worker->batch_count == BATCH_SAMPLES)
        add_batch(worker);
}

// Kept apart from `take_sample`, so that plain samples pay nothing for what these may have.
static void take_rich_sample(void *context, const struct sample_event *event)
{
    struct worker *worker = context;
    struct sample_event sample = *event;
    if (worker->placer)
        take_repeats(&sample);
    if (!worker->keeps_branches || !sample.branches.count) {
        take_sample(worker, &sample);
        return;
    }
    add_batch(worker);
    take_sample(worker, &sample);
    struct hash128 *hash = &worker->batch[0].hash;
    *hash = hash_bytes_wide(sample.branches.bytes, (size_t)sample.branches.count * 8, hash->low);
    worker->branches = sample.branches;
    add_batch(worker);
    worker->branches.count = 0;
}

static size_t chain_slots_for(const struct worker *worker)
{
    // By bytes, since a file that is one compressed stream is one chunk, however long.
    size_t bytes = worker->replay->source->file.size / worker->replay->source->chunk_count *
                   (worker->end_chunk - worker->first_chunk);
    size_t slots = 8192;
    while (slots < MAX_CHAIN_SLOTS && slots < bytes / BYTES_PER_CHAIN_SLOT)
        slots *= 2;
    return slots;
}

static void run_worker(void *job)
{
    struct worker *worker = job;
    const struct source *source = worker->replay->source;
    worker->interner.tables.start_ns = UINT64_MAX;
    if (worker->first_chunk == worker->end_chunk)
        return;
    worker->chain_mask = chain_slots_for(worker) - 1;
    // With room to start each pair on a cache line.
    AUTO_FREE char *slots = xcalloc(worker->chain_mask + 3, sizeof *worker->chains);
    worker->chains =
        (struct chain_slot *)(slots + -(uintptr_t)slots % (2 * sizeof *worker->chains));
    worker->addresses = xcalloc(LASTING_SLOTS + PASSING_SLOTS, sizeof *worker->addresses);
    bool is_rich = worker->placer || worker->keeps_branches;
    source->format->read_samples(
        source, worker->first_chunk, worker->end_chunk,
        (struct sample_sink){is_rich ? take_rich_sample : take_sample, worker});
    add_batch(worker);
    unwinder_destroy(worker->unwinder);
    free(worker->addresses);
    buffer_free(&worker->batch_words);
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

void gather_samples(const struct replay *replay, bool keeps_times, bool keeps_branches,
                    struct sample_tables *ret)
{
    struct frame_placer *placer = frame_placer_create(replay);
    size_t chunks = replay->source->chunk_count;
    size_t count = MAX(MIN(parallel_width(), chunks / MIN_CHUNKS_PER_THREAD), 1);
    AUTO_FREE struct worker *workers = xcalloc(count, sizeof *workers);
    for (size_t i = 0; i < count; i++)
        workers[i] = (struct worker){.replay = replay,
                                     .first_chunk = chunks * i / count,
                                     .end_chunk = chunks * (i + 1) / count,
                                     .keeps_times = keeps_times,
                                     .keeps_branches = keeps_branches,
                                     .placer = placer,
                                     .kernel_process = space_process(replay->space, KERNEL_PID, 0),
                                     .kernel = space_kernel(replay->space)};
    parallel_run(workers, count, sizeof *workers, run_worker);
    frame_placer_destroy(placer);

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
