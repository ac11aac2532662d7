#include "format/etl/samples.h"

#include "base/search.h"
#include "base/sort.h"

enum {
    SAMPLED_PROFILE = KERNEL_EVENT(15, 46),
    SAMPLE_INTERVAL = KERNEL_EVENT(15, 73),
    STACK_WALK = KERNEL_EVENT(24, 32),
    KEY_DELETED = KERNEL_EVENT(24, 35),
    KEY_THERE_AT_END = KERNEL_EVENT(24, 36),
    KERNEL_KEY = KERNEL_EVENT(24, 37),
    USER_KEY = KERNEL_EVENT(24, 38),
};

enum { IN_DPC = 1, IN_ISR = 2, SOURCE_TIMER = 0, INTERVAL_UNIT_NS = 100 };
// Both parts fit one chain, with the words that mark its sides and its end.
enum { MAX_PART_FRAMES = CHAIN_MAX_WORDS / 2 - 10 };
enum { MAX_SAMPLES_PER_USER_PART = 1 << 14 };
enum { UNKNOWN_PID = INT32_MAX, SAMPLES_PER_CHUNK = 1 << 14 };
// Until the definitions are read, a sample's part may be this plus the index of one.
enum { FIRST_DEFINITION = 1 << 30 };

static bool is_definition(uint32_t part)
{
    return part >= FIRST_DEFINITION && part != NO_ID;
}

static uint64_t thread_key(const struct etl_event *event, uint32_t tid)
{
    return tid ? tid : key_of_pair(event->cpu, 0);
}

// ip:pointer tid:u32 count:u16 flags:u8
static void take_sample(struct etl_samples *samples, struct etl_event *event)
{
    struct cursor *c = &event->payload;
    uint64_t ip = take_pointer(event);
    uint32_t tid = cursor_u32(c);
    cursor_u16(c);
    uint8_t flags = cursor_u8(c);
    if (c->failed)
        return;
    uint32_t number = id_map_number(&samples->thread_numbers, thread_key(event, tid));
    if (number == samples->threads.count)
        vec_push(&samples->threads, (struct sampled_thread){.key = thread_key(event, tid)});
    vec_push(&samples->threads.items[number].samples,
             (struct etl_sample){.time_ns = session_ns(&samples->session, event->ticks),
                                 .ip = ip,
                                 .pid = tid ? UNKNOWN_PID : 0,
                                 .parts = {NO_ID, NO_ID},
                                 .is_idle = !tid && !(flags & (IN_DPC | IN_ISR)),
                                 .is_in_kernel = is_kernel_address(ip, event->pointer_bytes)});
}

// source:u32 interval:u32 ...
static void take_interval(struct etl_samples *samples, struct etl_event *event)
{
    uint32_t source = cursor_u32(&event->payload), interval = cursor_u32(&event->payload);
    uint64_t time_ns = session_ns(&samples->session, event->ticks);
    if (source == SOURCE_TIMER && interval && time_ns >= samples->interval_told_ns) {
        samples->interval_ns = (uint64_t)interval * INTERVAL_UNIT_NS;
        samples->interval_told_ns = time_ns;
    }
}

// Makes a part of the addresses from `first` on, or drops them if an equal one is known.
static uint32_t intern_part(struct etl_samples *samples, size_t first)
{
    uint32_t count = (uint32_t)MIN(samples->addresses.count - first, MAX_PART_FRAMES);
    samples->addresses.count = first;
    if (!count)
        return NO_ID;
    const uint64_t *all = samples->addresses.items;
    uint64_t hash = hash_bytes(all + first, count * sizeof *all, 0);
    index_each (id, &samples->part_index, hash) {
        const struct stack_part *known = &samples->parts.items[id];
        if (known->count == count && !memcmp(all + known->first, all + first, count * sizeof *all))
            return id;
    }
    if (samples->parts.count == FIRST_DEFINITION)
        out_of_memory();
    samples->addresses.count += count;
    index_add(&samples->part_index, hash, (uint32_t)samples->parts.count);
    vec_push(&samples->parts, (struct stack_part){first, count});
    return (uint32_t)samples->parts.count - 1;
}

// Takes the payload's addresses; for the kernel's side, up to the first of user code. A deep stack
// comes in several events, so they continue `inner`, if that is a part.
static uint32_t take_part(struct etl_samples *samples, struct etl_event *event,
                          enum stack_side side, uint32_t inner)
{
    u64_vec *addresses = &samples->addresses;
    struct stack_part before =
        inner < FIRST_DEFINITION ? samples->parts.items[inner] : (struct stack_part){0};
    size_t first = addresses->count;
    if (before.count == MAX_PART_FRAMES && side == SIDE_USER)
        return inner;
    vec_reserve(addresses, before.count + cursor_left(&event->payload) / event->pointer_bytes);
    vec_append(addresses, addresses->items + before.first, before.count);
    while (cursor_left(&event->payload) >= event->pointer_bytes) {
        uint64_t address = take_pointer(event);
        if (side == SIDE_KERNEL && !is_kernel_address(address, event->pointer_bytes)) {
            event->payload.pos -= event->pointer_bytes;
            break;
        }
        if (address && address < CHAIN_FIRST_CONTEXT)
            addresses->items[addresses->count++] = address;
    }
    return intern_part(samples, first);
}

static size_t samples_before(const struct sampled_thread *thread, uint64_t time_ns)
{
    return count_before(i, thread->samples.count, thread->samples.items[i].time_ns < time_ns);
}

// As `samples_before`. A thread's stacks mostly come in order, so the last answer is near.
static size_t find_sample(struct sampled_thread *thread, uint64_t time_ns)
{
    const struct etl_sample *all = thread->samples.items;
    size_t at = thread->last_found, count = thread->samples.count;
    at += at < count && all[at].time_ns < time_ns;
    bool is_right =
        (at == count || all[at].time_ns >= time_ns) && (!at || all[at - 1].time_ns < time_ns);
    return thread->last_found = is_right ? at : samples_before(thread, time_ns);
}

// The samples that a stack event is for.
struct claim {
    struct etl_sample *first;
    uint32_t counts[SIDE_COUNT];
};

// stack = event_time:u64 pid:u32 tid:u32, then addresses or a key
// The user part is walked once, when the thread leaves the kernel. So it also holds for the samples
// that were taken there meanwhile.
static struct claim take_claim(struct etl_samples *samples, struct etl_event *event)
{
    struct cursor *c = &event->payload;
    uint64_t time_ns = session_ns(&samples->session, cursor_u64(c));
    uint64_t walked_ns = session_ns(&samples->session, event->ticks);
    uint32_t pid = cursor_u32(c);
    uint32_t number = id_map_get(&samples->thread_numbers, thread_key(event, cursor_u32(c)));
    if (number == NO_ID || c->failed)
        return (struct claim){0};
    struct sampled_thread *thread = &samples->threads.items[number];
    size_t first = find_sample(thread, time_ns);
    struct claim claim = {.first = thread->samples.items + first};
    for (size_t i = 0; i < MIN(thread->samples.count - first, MAX_SAMPLES_PER_USER_PART); i++) {
        struct etl_sample *sample = &claim.first[i];
        bool is_exact = !i && sample->time_ns == time_ns;
        if (!is_exact && !(sample->is_in_kernel && sample->time_ns <= walked_ns))
            break;
        claim.counts[SIDE_KERNEL] += is_exact;
        claim.counts[SIDE_USER]++;
        if (sample->pid == UNKNOWN_PID && pid != KERNEL_PID)
            sample->pid = pid;
    }
    return claim;
}

// A sample keeps the lowest definition that it is given, whatever the order of the events.
static void give_part(const struct claim *claim, enum stack_side side, uint32_t part)
{
    for (uint32_t i = 0; i < claim->counts[side]; i++) {
        uint32_t *own = &claim->first[i].parts[side];
        if (!is_definition(*own) || (is_definition(part) && part < *own))
            *own = part;
    }
}

static void take_walk(struct etl_samples *samples, struct etl_event *event)
{
    struct claim claim = take_claim(samples, event);
    if (!claim.counts[SIDE_USER])
        return;
    const uint32_t *inner = claim.first->parts;
    bool is_exact = claim.counts[SIDE_KERNEL];
    if (is_exact)
        give_part(&claim, SIDE_KERNEL, take_part(samples, event, SIDE_KERNEL, inner[SIDE_KERNEL]));
    struct etl_event ahead = *event;
    uint64_t next = take_pointer(&ahead);
    if (ahead.payload.failed || is_kernel_address(next, event->pointer_bytes))
        return;
    give_part(&claim, SIDE_USER,
              take_part(samples, event, SIDE_USER, is_exact ? inner[SIDE_USER] : NO_ID));
}

// Takes a key, and finds its first definition that is not before the event. NULL if there is none.
static struct key_definition *take_next_definition(struct etl_samples *samples,
                                                   struct etl_event *event)
{
    uint64_t key = take_pointer(event), time_ns = session_ns(&samples->session, event->ticks);
    struct key_definition *all = samples->definitions.items;
    size_t at = count_before(i, samples->definitions.count,
                             all[i].key < key || (all[i].key == key && all[i].time_ns < time_ns));
    bool is_found = at < samples->definitions.count && all[at].key == key;
    return is_found && !event->payload.failed ? &all[at] : NULL;
}

static void take_key(struct etl_samples *samples, struct etl_event *event)
{
    enum stack_side side = event->id == KERNEL_KEY ? SIDE_KERNEL : SIDE_USER;
    struct claim claim = take_claim(samples, event);
    if (!claim.counts[side]) {
        take_pointer(event);
        return;
    }
    struct key_definition *definition = take_next_definition(samples, event);
    if (!definition)
        return;
    definition->is_wanted = samples->wants_definitions = true;
    give_part(&claim, side, FIRST_DEFINITION + (uint32_t)(definition - samples->definitions.items));
}

// definition = key:pointer addresses
static void note_definition(struct etl_samples *samples, struct etl_event *event)
{
    struct key_definition definition = {.key = take_pointer(event),
                                        .time_ns = session_ns(&samples->session, event->ticks),
                                        .part = NO_ID};
    if (samples->definitions.count == FIRST_DEFINITION)
        out_of_memory();
    if (!event->payload.failed)
        vec_push(&samples->definitions, definition);
}

static void take_definition(struct etl_samples *samples, struct etl_event *event)
{
    struct key_definition *definition = take_next_definition(samples, event);
    if (definition && definition->is_wanted) {
        definition->is_wanted = false;
        definition->part = take_part(samples, event, SIDE_USER, NO_ID);
    }
}

static const struct {
    uint16_t id;
    enum sample_pass pass;
    void (*take)(struct etl_samples *samples, struct etl_event *event);
} readers[] = {
    {.id = SAMPLED_PROFILE, .pass = PASS_SAMPLES, .take = take_sample},
    {.id = STACK_WALK, .pass = PASS_PARTS, .take = take_walk},
    {.id = KERNEL_KEY, .pass = PASS_PARTS, .take = take_key},
    {.id = USER_KEY, .pass = PASS_PARTS, .take = take_key},
    {.id = KEY_DELETED, .pass = PASS_DEFINITIONS, .take = take_definition},
    {.id = KEY_THERE_AT_END, .pass = PASS_DEFINITIONS, .take = take_definition},
    {.id = SAMPLE_INTERVAL, .pass = PASS_SAMPLES, .take = take_interval},
};

enum sample_pass samples_take(struct etl_samples *samples, struct etl_event *event,
                              enum sample_pass pass)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (event->id != readers[i].id)
            continue;
        if (pass == readers[i].pass)
            readers[i].take(samples, event);
        else if (pass == PASS_SAMPLES && readers[i].pass == PASS_DEFINITIONS)
            note_definition(samples, event);
        return readers[i].pass;
    }
    return PASS_SAMPLES;
}

bool samples_end_pass(struct etl_samples *samples, enum sample_pass pass)
{
    if (pass != PASS_SAMPLES)
        return pass == PASS_PARTS && samples->wants_definitions;
    vec_each (thread, &samples->threads)
        vec_sort_by(&thread->samples, time_ns);
    vec_sort_by(&samples->definitions, time_ns);
    vec_sort_by(&samples->definitions, key);
    return samples->threads.count;
}

// If a key's definition is missing, its uses have taken that of a later stack.
static void drop_foreign_stack(const struct etl_samples *samples, struct etl_sample *sample)
{
    uint32_t part = sample->parts[sample->is_in_kernel ? SIDE_KERNEL : SIDE_USER];
    if (part != NO_ID && samples->addresses.items[samples->parts.items[part].first] != sample->ip)
        sample->parts[SIDE_KERNEL] = sample->parts[SIDE_USER] = NO_ID;
}

static void finish_thread(const struct etl_samples *samples, struct sampled_thread *thread,
                          const struct etl_tasks *tasks, bool has_gaps)
{
    vec_each (sample, &thread->samples) {
        for (uint32_t *part = sample->parts; part < sample->parts + SIDE_COUNT; part++)
            if (is_definition(*part))
                *part = samples->definitions.items[*part - FIRST_DEFINITION].part;
        const struct history_entry *owner =
            (uint32_t)thread->key
                ? history_near(&tasks->pid_of_thread, thread->key, sample->time_ns)
                : NULL;
        if (owner)
            sample->pid = (uint32_t)owner->number;
        if (has_gaps)
            drop_foreign_stack(samples, sample);
    }
}

// The times of evenly picked samples give chunks of about one size.
static void divide_into_chunks(struct etl_samples *samples)
{
    u64_vec *starts = &samples->chunk_starts;
    vec_push(starts, 0);
    size_t next = SAMPLES_PER_CHUNK;
    vec_each (thread, &samples->threads) {
        for (; next < thread->samples.count; next += SAMPLES_PER_CHUNK)
            vec_push(starts, thread->samples.items[next].time_ns);
        next -= thread->samples.count;
        samples->end_ns = MAX(samples->end_ns, vec_last(&thread->samples).time_ns);
    }
    sort_items(starts->items, sizeof *starts->items, starts->count, 0);
}

void samples_finish(struct etl_samples *samples, const struct etl_tasks *tasks,
                    const struct etl_images *images, bool has_gaps)
{
    index_free(&samples->part_index);
    vec_each (part, &samples->parts)
        part->is_thread_start =
            part->count > 1 &&
            images_is_in_ntdll(images, samples->addresses.items[part->first + part->count - 1]);
    id_map_free(&samples->thread_numbers);
    vec_sort_by(&samples->threads, key);
    vec_each (thread, &samples->threads)
        finish_thread(samples, thread, tasks, has_gaps);
    vec_free(&samples->definitions);
    divide_into_chunks(samples);
}

// A chain's first address stands for the sampled one, so that goes first if the part lacks it.
static void append_part(const struct etl_samples *samples, const struct etl_sample *sample,
                        enum stack_side side, u64_vec *chain)
{
    if (sample->parts[side] == NO_ID)
        return;
    const struct stack_part *part = &samples->parts.items[sample->parts[side]];
    const uint64_t *addresses = samples->addresses.items + part->first;
    vec_push(chain, side == SIDE_KERNEL ? CHAIN_KERNEL : CHAIN_USER);
    if (sample->is_in_kernel == (side == SIDE_KERNEL) && addresses[0] != sample->ip)
        vec_push(chain, sample->ip);
    vec_append(chain, addresses, part->count);
    bool is_last = side == SIDE_USER || sample->parts[SIDE_USER] == NO_ID;
    enum walk_end end = part->count == MAX_PART_FRAMES && is_last ? WALK_TOO_DEEP
                        : part->is_thread_start                   ? WALK_COMPLETE
                                                                  : WALK_UNTOLD;
    for (enum walk_end word = 0; word < end; word++)
        vec_push(chain, CHAIN_WALK_END);
}

static void give_sample(const struct etl_samples *samples, const struct etl_sample *sample,
                        uint32_t tid, u64_vec *chain, struct sample_sink sink)
{
    chain->count = 0;
    if (sample->is_in_kernel)
        append_part(samples, sample, SIDE_KERNEL, chain);
    append_part(samples, sample, SIDE_USER, chain);
    sink.take(sink.context,
              &(struct sample_event){.time_ns = sample->time_ns,
                                     .period = samples->interval_ns,
                                     .count = 1,
                                     .pid = sample->pid,
                                     .tid = tid,
                                     .type = sample->is_idle ? SAMPLE_IDLE : SAMPLE_BUSY,
                                     .ip = sample->ip,
                                     .mode = sample->is_in_kernel ? MODE_KERNEL : MODE_USER,
                                     .chain = words_over(chain->items, chain->count)});
}

void samples_give(const struct etl_samples *samples, size_t first, size_t end,
                  struct sample_sink sink)
{
    const struct sampled_thread *threads = samples->threads.items;
    const u64_vec *starts = &samples->chunk_starts;
    AUTO_FREE size_t *next = xcalloc(samples->threads.count, sizeof *next); // sample, by thread
    AUTO_VEC VEC(struct sort_entry) turns = {0};                            // of threads
    AUTO_VEC u64_vec chain = {0};
    for (size_t chunk = first; chunk < end; chunk++) {
        turns.count = 0;
        for (uint32_t id = 0; id < samples->threads.count; id++) {
            const struct etl_sample *all = threads[id].samples.items;
            if (chunk == first)
                next[id] = samples_before(&threads[id], starts->items[chunk]);
            for (size_t i = next[id];
                 i < threads[id].samples.count &&
                 (chunk + 1 == starts->count || all[i].time_ns < starts->items[chunk + 1]);
                 i++)
                vec_push(&turns, (struct sort_entry){all[i].time_ns, id});
        }
        sort_by_key(turns.items, turns.count);
        vec_each (turn, &turns)
            give_sample(samples, &threads[turn->id].samples.items[next[turn->id]++],
                        (uint32_t)threads[turn->id].key, &chain, sink);
    }
}

void samples_free(struct etl_samples *samples)
{
    vec_each (thread, &samples->threads)
        vec_free(&thread->samples);
    vec_free(&samples->threads);
    vec_free(&samples->parts);
    vec_free(&samples->addresses);
    vec_free(&samples->chunk_starts);
    vec_free(&samples->definitions);
    id_map_free(&samples->thread_numbers);
    index_free(&samples->part_index);
}
