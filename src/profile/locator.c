#include "profile/locator.h"

enum { PASSING_SLOTS = 1 << 11, MAX_BRANCHES = 1 << 16 };

struct address_slot {
    uint64_t address, from_ns, until_ns;
    uint32_t context; // the process's number, then the mode and `is_return`
    uint32_t location;
};

void locator_init(struct locator *locator, const struct replay *replay,
                  const struct frame_placer *placer, struct interner *interner, size_t slot_count)
{
    *locator = (struct locator){.replay = replay,
                                .placer = placer,
                                .interner = interner,
                                .kernel_process = space_process(replay->space, KERNEL_PID, 0),
                                .kernel = space_kernel(replay->space),
                                .lasting_slots = slot_count,
                                .addresses =
                                    xtable(slot_count + PASSING_SLOTS, sizeof *locator->addresses)};
}

void locator_free(struct locator *locator)
{
    free(locator->addresses);
    vec_free(&locator->ids);
}

static struct remembered locate(struct locator *locator, const struct raw_stack *raw,
                                uint64_t address, enum cpu_mode mode, bool is_return)
{
    const struct process *process = mode == MODE_KERNEL ? locator->kernel_process : raw->process;
    struct location location = {.address = address,
                                .offset = address,
                                .process = process,
                                .code = NO_ID,
                                .kind = LOCATION_UNMAPPED,
                                .is_return = is_return};
    uint32_t named = named_frame_of_word(address, locator->replay->source->log.named_frames.count);
    if (named != NO_ID) {
        struct owner owner = place_named_frame(locator->placer, named, raw->time_ns, &location);
        return (struct remembered){owner.from_ns, owner.until_ns,
                                   intern_location(locator->interner, &location)};
    }
    if (mode == MODE_OTHER)
        return (struct remembered){0, 0, intern_location(locator->interner, &location)};

    struct owner owner = space_owner(locator->replay->space, process, address, raw->time_ns);
    location.code = owner.code;
    location.is_ambiguous = owner.is_ambiguous;
    if (owner.mapping && owner.mapping->module) {
        location.module = owner.mapping->module;
        location.offset = mapping_offset(owner.mapping, address);
    } else if (mode == MODE_KERNEL) {
        location.module = locator->kernel;
    }
    if (location.module)
        location.kind = LOCATION_BINARY;
    else if (owner.mapping || owner.code != NO_ID)
        location.kind = LOCATION_MEMORY;
    return (struct remembered){owner.from_ns, owner.until_ns,
                               intern_location(locator->interner, &location)};
}

static uint32_t context_of(const struct raw_stack *raw, enum cpu_mode mode, bool is_return)
{
    return (mode == MODE_KERNEL ? 0 : raw->process_number) << 3 | mode << 1 | is_return;
}

static size_t hash_of(uint64_t address, uint32_t context)
{
    return (size_t)((address ^ (uint64_t)context << 32) * 0x9e3779b97f4a7c15u >> 40);
}

static struct address_slot *pair_of(const struct locator *locator, size_t hash)
{
    return &locator->addresses[hash & (locator->lasting_slots - 2)];
}

static bool answers(const struct address_slot *slot, uint64_t address, uint32_t context,
                    uint64_t time_ns)
{
    return slot->address == address && slot->context == context && time_ns >= slot->from_ns &&
           time_ns < slot->until_ns;
}

static const struct address_slot *look_further(struct locator *locator, const struct raw_stack *raw,
                                               uint64_t address, enum cpu_mode mode, bool is_return)
{
    uint32_t context = context_of(raw, mode, is_return);
    size_t hash = hash_of(address, context);
    struct address_slot *pair = pair_of(locator, hash);
    // Code that comes and goes has slots of its own, lest it push out all that stays.
    struct address_slot *passing =
        &locator->addresses[locator->lasting_slots + hash % PASSING_SLOTS];
    if (answers(&pair[1], address, context, raw->time_ns)) {
        struct address_slot used = pair[1];
        pair[1] = pair[0];
        pair[0] = used;
        return pair;
    }
    if (answers(passing, address, context, raw->time_ns))
        return passing;

    struct remembered found = locate(locator, raw, address, mode, is_return);
    // A newcomer must be asked for again before it displaces the first of a pair.
    struct address_slot *slot = found.until_ns == UINT64_MAX ? pair + !!pair->until_ns : passing;
    *slot = (struct address_slot){address, found.from_ns, found.until_ns, context, found.id};
    return slot;
}

static inline const struct address_slot *look_up(struct locator *locator,
                                                 const struct raw_stack *raw, uint64_t address,
                                                 enum cpu_mode mode, bool is_return)
{
    uint32_t context = context_of(raw, mode, is_return);
    const struct address_slot *slot = pair_of(locator, hash_of(address, context));
    return answers(slot, address, context, raw->time_ns)
               ? slot
               : look_further(locator, raw, address, mode, is_return);
}

void prefetch_leaf(const struct locator *locator, const struct raw_stack *raw)
{
    __builtin_prefetch(pair_of(locator, hash_of(raw->ip, context_of(raw, raw->mode, false))));
}

uint32_t locate_leaf(struct locator *locator, const struct raw_stack *raw)
{
    return look_up(locator, raw, raw->ip, raw->mode, false)->location;
}

static uint32_t take_answer(const struct address_slot *known, struct remembered *whole)
{
    whole->from_ns = MAX(whole->from_ns, known->from_ns);
    whole->until_ns = MIN(whole->until_ns, known->until_ns);
    return known->location;
}

static void trim_callers(struct locator *locator, enum walk_end end)
{
    u32_vec *ids = &locator->ids;
    // Code without frame pointers leaves the kernel's walk to end in garbage.
    const struct location *locations = locator->interner->tables.locations.items;
    while (end != WALK_COMPLETE && ids->count && locations[vec_last(ids)].kind == LOCATION_UNMAPPED)
        ids->count--;
    if (end != WALK_UNTOLD && end != WALK_COMPLETE) {
        struct location root = {.code = NO_ID, .kind = LOCATION_TRUNCATED};
        vec_push(ids, intern_location(locator->interner, &root));
    }
}

// Returns how many there are. Hardware leaves zeros in the entries that it has not filled.
static uint32_t push_branches(struct locator *locator, const struct raw_stack *raw,
                              struct remembered *whole)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i + BRANCH_WORDS <= raw->branches.count && count < MAX_BRANCHES;
         i += BRANCH_WORDS) {
        uint64_t ends[] = {word_at(raw->branches, i), word_at(raw->branches, i + 1)};
        if (!ends[0] && !ends[1])
            continue;
        for (size_t j = 0; j < COUNT_OF(ends); j++) {
            enum cpu_mode mode = ends[j] >> 63 ? MODE_KERNEL : MODE_USER;
            vec_push(&locator->ids,
                     take_answer(look_up(locator, raw, ends[j], mode, false), whole));
        }
        vec_push(&locator->ids, word_at(raw->branches, i + 2) & 1);
        count++;
    }
    return count;
}

struct remembered locate_callers(struct locator *locator, const struct raw_stack *raw)
{
    u32_vec *ids = &locator->ids;
    ids->count = 0;
    vec_reserve(ids, raw->chain.count);
    struct remembered whole = {0, UINT64_MAX};
    struct chain_walk walk = chain_begin_at(raw->ip, raw->mode, raw->chain);
    uint32_t *next = ids->items;
    for (chain_next(&walk); chain_next(&walk);)
        *next++ =
            take_answer(look_up(locator, raw, walk.address, walk.mode, walk.is_return), &whole);
    ids->count = (size_t)(next - ids->items);

    enum walk_end end = chain_end(raw->chain);
    uint32_t max_frames = locator->replay->source->log.types.items[raw->type].max_frames;
    if (end == WALK_UNTOLD && max_frames && walk.address_count >= max_frames)
        end = WALK_TOO_DEEP;
    trim_callers(locator, end);
    struct stack shape = {
        .count = (uint32_t)ids->count + 1, .end = end, .is_blocked = chain_is_blocked(raw->chain)};
    shape.branch_count = push_branches(locator, raw, &whole);
    whole.id = intern_callers(locator->interner, ids->items, shape);
    return whole;
}
