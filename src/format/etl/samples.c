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
enum { UNKNOWN_PID = INT32_MAX };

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
    if (!c->failed)
        vec_push(&samples->samples,
                 (struct etl_sample){.time_ns = session_ns(&samples->session, event->ticks),
                                     .ip = ip,
                                     .thread = thread_key(event, tid),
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
    samples->addresses.count += count;
    index_add(&samples->part_index, hash, (uint32_t)samples->parts.count);
    vec_push(&samples->parts, (struct stack_part){first, count});
    return (uint32_t)samples->parts.count - 1;
}

// Takes the payload's addresses; for the kernel's side, up to the first of user code. A deep stack
// comes in several events, so they continue `inner`, unless that is NO_ID.
static uint32_t take_part(struct etl_samples *samples, struct etl_event *event,
                          enum stack_side side, uint32_t inner)
{
    u64_vec *addresses = &samples->addresses;
    struct stack_part before =
        inner == NO_ID ? (struct stack_part){0} : samples->parts.items[inner];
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

// The first sample that is not before this time of this thread.
static size_t find_sample(const struct etl_samples *samples, uint64_t thread, uint64_t time_ns)
{
    const struct etl_sample *all = samples->samples.items;
    return count_before(i, samples->samples.count,
                        all[i].thread < thread ||
                            (all[i].thread == thread && all[i].time_ns < time_ns));
}

// The samples that a stack event is for.
struct claim {
    size_t first;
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
    uint64_t thread = thread_key(event, cursor_u32(c));
    struct claim claim = {find_sample(samples, thread, time_ns)};
    size_t end = MIN(samples->samples.count, claim.first + MAX_SAMPLES_PER_USER_PART);
    for (size_t i = claim.first; i < end && !c->failed; i++) {
        struct etl_sample *sample = &samples->samples.items[i];
        bool is_exact = i == claim.first && sample->time_ns == time_ns;
        if (sample->thread != thread ||
            !(is_exact || (sample->is_in_kernel && sample->time_ns <= walked_ns)))
            break;
        claim.counts[SIDE_KERNEL] += is_exact;
        claim.counts[SIDE_USER]++;
        if (sample->pid == UNKNOWN_PID && pid != KERNEL_PID)
            sample->pid = pid;
    }
    return claim;
}

static void give_part(struct etl_samples *samples, size_t first, uint32_t count,
                      enum stack_side side, uint32_t part)
{
    for (size_t i = first; i < first + count; i++)
        samples->samples.items[i].parts[side] = part;
}

static void take_walk(struct etl_samples *samples, struct etl_event *event)
{
    struct claim claim = take_claim(samples, event);
    if (!claim.counts[SIDE_USER])
        return;
    const struct etl_sample *first = &samples->samples.items[claim.first];
    bool is_exact = claim.counts[SIDE_KERNEL];
    if (is_exact) {
        uint32_t part = take_part(samples, event, SIDE_KERNEL, first->parts[SIDE_KERNEL]);
        give_part(samples, claim.first, 1, SIDE_KERNEL, part);
    }
    struct etl_event ahead = *event;
    uint64_t next = take_pointer(&ahead);
    if (ahead.payload.failed || is_kernel_address(next, event->pointer_bytes))
        return;
    uint32_t part =
        take_part(samples, event, SIDE_USER, is_exact ? first->parts[SIDE_USER] : NO_ID);
    give_part(samples, claim.first, claim.counts[SIDE_USER], SIDE_USER, part);
}

static void take_key(struct etl_samples *samples, struct etl_event *event)
{
    enum stack_side side = event->id == KERNEL_KEY ? SIDE_KERNEL : SIDE_USER;
    struct claim claim = take_claim(samples, event);
    uint64_t key = take_pointer(event);
    if (claim.counts[side] && !event->payload.failed)
        vec_push(&samples->uses,
                 (struct key_use){key, session_ns(&samples->session, event->ticks), UINT64_MAX,
                                  claim.first, claim.counts[side], NO_ID, side});
}

// key:pointer addresses. A key is defined when it leaves the kernel's cache, and is then reused.
// Only its last use before that is told here; `resolve_keys` tells the earlier ones.
static void take_definition(struct etl_samples *samples, struct etl_event *event)
{
    uint64_t key = take_pointer(event), time_ns = session_ns(&samples->session, event->ticks);
    struct key_use *uses = samples->uses.items;
    size_t before =
        count_before(i, samples->uses.count,
                     uses[i].key < key || (uses[i].key == key && uses[i].time_ns <= time_ns));
    struct key_use *use = before ? &uses[before - 1] : NULL;
    if (use && use->key == key && time_ns < use->defined_ns) {
        use->defined_ns = time_ns;
        use->part = take_part(samples, event, SIDE_USER, NO_ID);
    }
}

static void resolve_keys(struct etl_samples *samples)
{
    for (size_t i = samples->uses.count; i--;) {
        struct key_use *use = &samples->uses.items[i];
        if (use->defined_ns == UINT64_MAX && i + 1 < samples->uses.count && use[1].key == use->key)
            use->part = use[1].part;
        if (use->part != NO_ID)
            give_part(samples, use->first_sample, use->sample_count, use->side, use->part);
    }
    vec_free(&samples->uses);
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
        return readers[i].pass;
    }
    return PASS_SAMPLES;
}

bool samples_end_pass(struct etl_samples *samples, enum sample_pass pass)
{
    if (pass == PASS_SAMPLES) {
        vec_sort_by(&samples->samples, time_ns);
        vec_sort_by(&samples->samples, thread);
        return samples->samples.count;
    }
    if (pass == PASS_PARTS) {
        vec_sort_by(&samples->uses, time_ns);
        vec_sort_by(&samples->uses, key);
        return samples->uses.count;
    }
    resolve_keys(samples);
    return false;
}

// If a key's definition is missing, its uses have taken that of a later stack.
static void drop_foreign_stack(const struct etl_samples *samples, struct etl_sample *sample)
{
    uint32_t part = sample->parts[sample->is_in_kernel ? SIDE_KERNEL : SIDE_USER];
    if (part != NO_ID && samples->addresses.items[samples->parts.items[part].first] != sample->ip)
        sample->parts[SIDE_KERNEL] = sample->parts[SIDE_USER] = NO_ID;
}

void samples_finish(struct etl_samples *samples, const struct etl_tasks *tasks,
                    const struct etl_images *images, bool has_gaps)
{
    index_free(&samples->part_index);
    vec_each (part, &samples->parts)
        part->is_thread_start =
            part->count > 1 &&
            images_is_in_ntdll(images, samples->addresses.items[part->first + part->count - 1]);
    vec_each (sample, &samples->samples) {
        const struct history_entry *owner =
            (uint32_t)sample->thread
                ? history_near(&tasks->pid_of_thread, sample->thread, sample->time_ns)
                : NULL;
        if (owner)
            sample->pid = (uint32_t)owner->number;
        if (has_gaps)
            drop_foreign_stack(samples, sample);
    }
    vec_sort_by(&samples->samples, time_ns);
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

void samples_give(const struct etl_samples *samples, size_t first, size_t end,
                  struct sample_sink sink)
{
    AUTO_VEC u64_vec chain = {0};
    for (size_t i = first; i < MIN(end, samples->samples.count); i++) {
        const struct etl_sample *sample = &samples->samples.items[i];
        chain.count = 0;
        if (sample->is_in_kernel)
            append_part(samples, sample, SIDE_KERNEL, &chain);
        append_part(samples, sample, SIDE_USER, &chain);
        sink.take(sink.context,
                  &(struct sample_event){.time_ns = sample->time_ns,
                                         .period = samples->interval_ns,
                                         .count = 1,
                                         .pid = sample->pid,
                                         .tid = (uint32_t)sample->thread,
                                         .type = sample->is_idle ? SAMPLE_IDLE : SAMPLE_BUSY,
                                         .ip = sample->ip,
                                         .mode = sample->is_in_kernel ? MODE_KERNEL : MODE_USER,
                                         .chain = words_over(chain.items, chain.count)});
    }
}

void samples_free(struct etl_samples *samples)
{
    vec_free(&samples->samples);
    vec_free(&samples->parts);
    vec_free(&samples->addresses);
    vec_free(&samples->uses);
    index_free(&samples->part_index);
}
