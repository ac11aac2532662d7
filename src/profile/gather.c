#include "profile/gather.h"

#include "base/parallel.h"
#include "profile/locator.h"
#include "unwind/unwinder.h"

enum {
    THREAD_SLOTS = 64,
    BYTES_PER_CHAIN_SLOT = 400,
    MAX_CHAIN_SLOTS = 1 << 17,
    CHAIN_WAYS = 8,
    BATCH_SAMPLES = 32,
    MIN_CHUNKS_PER_THREAD = 4,
};

// 96 bits of the hash of a chain's callers, and those that chose the slot, stand for them.
struct chain_slot {
    uint64_t hash_high;
    uint32_t hash_middle, callers;
    uint64_t from_ns, until_ns;
};

// Samples wait in a batch while the memory that they will need is fetched.
struct waiting_sample {
    struct raw_stack raw;
    size_t chain_start; // in the batch's words
    struct hash128 hash;
};

struct thread_slot {
    uint32_t pid, tid, type, origin, process_number;
    const struct process *process;
    uint64_t from_ns, until_ns; // while it has its name
};

struct worker {
    const struct replay *replay;
    size_t first_chunk, end_chunk;
    bool keeps_times, keeps_branches;
    const struct frame_placer *placer; // NULL unless frames come named

    struct interner interner;
    struct locator locator;
    struct unwinder *unwinder;
    struct thread_slot threads[THREAD_SLOTS];
    struct chain_slot *chains;
    size_t chain_mask, evictions;
    struct waiting_sample batch[BATCH_SAMPLES];
    struct tally tallies[BATCH_SAMPLES];
    size_t batch_count;
    struct buffer batch_words;
};

// The first two share a cache line, and mostly suffice.
static struct chain_slot *slot_of(const struct worker *worker, struct hash128 hash, size_t way)
{
    return &worker->chains[(hash.low & worker->chain_mask & ~(size_t)1) ^ way];
}

// Callers are resolved once, for as long as all their code lives.
static uint32_t callers_of(struct worker *worker, struct waiting_sample *waiting)
{
    uint64_t time_ns = waiting->raw.time_ns;
    struct hash128 hash = waiting->hash;
    struct chain_slot *spare = NULL;
    for (size_t way = 0; way < CHAIN_WAYS; way++) {
        struct chain_slot *slot = slot_of(worker, hash, way);
        if (slot->hash_high == hash.high && slot->hash_middle == hash.low >> 32 &&
            time_ns >= slot->from_ns && time_ns < slot->until_ns)
            return slot->callers;
        if (!spare && slot->until_ns <= time_ns)
            spare = slot;
        if (!slot->until_ns)
            break;
    }
    if (!spare)
        spare = slot_of(worker, hash, worker->evictions++ % CHAIN_WAYS);
    waiting->raw.chain.bytes = worker->batch_words.items + waiting->chain_start;
    struct remembered found = locate_callers(&worker->locator, &waiting->raw);
    *spare = (struct chain_slot){hash.high, (uint32_t)(hash.low >> 32), found.id, found.from_ns,
                                 found.until_ns};
    return found.id;
}

static void add_batch(struct worker *worker)
{
    // In a row, since a fetch that misses the TLB holds up the instructions after it.
    for (size_t i = 0; i < worker->batch_count; i++) {
        __builtin_prefetch(slot_of(worker, worker->batch[i].hash, 0));
        prefetch_leaf(&worker->locator, &worker->batch[i].raw);
    }
    for (size_t i = 0; i < worker->batch_count; i++) {
        worker->tallies[i].leaf = locate_leaf(&worker->locator, &worker->batch[i].raw);
        worker->tallies[i].callers = callers_of(worker, &worker->batch[i]);
    }
    if (worker->keeps_times)
        vec_append(&worker->interner.tallies, worker->tallies, worker->batch_count);
    else
        intern_tallies(&worker->interner, worker->tallies, worker->batch_count);
    worker->batch_count = worker->batch_words.count = 0;
}

static const struct thread_slot *thread_of(struct worker *worker, const struct sample_event *sample)
{
    struct thread_slot *slot = &worker->threads[(sample->tid + 7 * sample->type) % THREAD_SLOTS];
    if (slot->process && slot->tid == sample->tid && slot->pid == sample->pid &&
        slot->type == sample->type && sample->time_ns >= slot->from_ns &&
        sample->time_ns < slot->until_ns && process_lives_at(slot->process, sample->time_ns))
        return slot;
    const struct space *space = worker->replay->space;
    struct thread thread = thread_at(space, sample->pid, sample->tid, sample->time_ns);
    struct thread_name name =
        space_thread_name_at(space, thread.process, sample->tid, sample->time_ns);
    uint64_t origin = key_of_pair(intern_thread(&worker->interner, &thread), sample->type);
    *slot = (struct thread_slot){.pid = sample->pid,
                                 .tid = sample->tid,
                                 .type = sample->type,
                                 .origin = id_map_number(&worker->interner.origins, origin),
                                 .process_number = process_number(thread.process),
                                 .process = thread.process,
                                 .from_ns = name.from_ns,
                                 .until_ns = name.until_ns};
    return slot;
}

static struct hash128 hash_callers(const struct raw_stack *raw)
{
    size_t skipped = chain_words_before_callers(raw->chain, raw->mode);
    uint64_t seed = key_of_pair(raw->process_number, (raw->type * 4 + raw->mode) * 2 + !skipped);
    const uint8_t *callers = skipped ? raw->chain.bytes + skipped * 8 : raw->chain.bytes; // or NULL
    return hash_bytes_wide(callers, (raw->chain.count - skipped) * 8, seed);
}

static uint32_t origin_with_object_type(struct worker *worker, uint32_t origin, uint64_t id)
{
    struct id_map *origins = &worker->interner.origins;
    uint32_t from_one = id_map_get(&worker->replay->object_types, id) + 1;
    return id_map_number(origins,
                         origins->entries.items[origin].key | from_one << SAMPLE_TYPE_BITS);
}

static void take_sample(void *context, const struct sample_event *event)
{
    struct worker *worker = context;
    const struct thread_slot *thread = thread_of(worker, event);
    struct words chain = unwinder_walk(worker->unwinder, thread->process, event);
    struct sample_tables *tables = &worker->interner.tables;
    tables->start_ns = MIN(tables->start_ns, event->time_ns);
    tables->end_ns = MAX(tables->end_ns, event->time_ns);

    worker->tallies[worker->batch_count] =
        (struct tally){event->time_ns, event->period, event->count, .origin = thread->origin};
    if (event->object_type)
        worker->tallies[worker->batch_count].origin =
            origin_with_object_type(worker, thread->origin, event->object_type);
    struct waiting_sample *waiting = &worker->batch[worker->batch_count++];
    waiting->raw = (struct raw_stack){.process = thread->process,
                                      .process_number = thread->process_number,
                                      .type = event->type,
                                      .time_ns = event->time_ns,
                                      .ip = event->ip,
                                      .mode = event->mode,
                                      .chain = chain};
    waiting->hash = hash_callers(&waiting->raw);
    waiting->chain_start = worker->batch_words.count;
    vec_append(&worker->batch_words, chain.bytes, (size_t)chain.count * 8);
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
    worker->batch[0].raw.branches = sample.branches;
    add_batch(worker);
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
    AUTO_FREE char *slots = xtable(worker->chain_mask + 3, sizeof *worker->chains);
    worker->chains =
        (struct chain_slot *)(slots + -(uintptr_t)slots % (2 * sizeof *worker->chains));
    if (!worker->keeps_times) { // only saves the tables from growing
        index_reserve(&worker->interner.tally_index, worker->chain_mask + 1);
        vec_reserve(&worker->interner.tallies, 4 * (worker->chain_mask + 1));
    }
    locator_init(&worker->locator, worker->replay, worker->placer, &worker->interner,
                 (worker->chain_mask + 1) / 2);
    worker->unwinder =
        unwinder_create(worker->replay->space, worker->replay->source->log.architecture);
    bool is_rich = worker->placer || worker->keeps_branches;
    source->format->read_samples(
        source, worker->first_chunk, worker->end_chunk,
        (struct sample_sink){is_rich ? take_rich_sample : take_sample, worker});
    add_batch(worker);
    index_free(&worker->interner.tally_index);
    unwinder_destroy(worker->unwinder);
    locator_free(&worker->locator);
    buffer_free(&worker->batch_words);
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
                                     .placer = placer};
    parallel_run(workers, count, sizeof *workers, run_worker);
    frame_placer_destroy(placer);

    for (size_t i = 1; i < count; i++)
        interner_join(&workers[0].interner, &workers[i].interner);
    *ret = interner_finish(&workers[0].interner, keeps_times);
    ret->start_ns = MIN(ret->start_ns, ret->end_ns);
}
