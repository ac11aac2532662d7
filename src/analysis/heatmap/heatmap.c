#include "analysis/heatmap/heatmap.h"

#include "base/map.h"
#include "base/search.h"
#include "base/sort.h"

// A longer stretch between two branches is a gap in the branch stack, not a run.
enum { MAX_RUN_BYTES = 64 * 1024 };

const unsigned heat_share_percents[HEAT_SHARE_COUNT] = {50, 90, 99};

// A sampled instruction, or a straight run of them.
struct span {
    uint64_t first, last;
    struct amount amount;
    const struct location *location; // at `first`
};

struct span_set {
    VEC(struct span) spans;
    struct id_map numbers; // by the locations at both ends
};

// What a span adds to one bucket.
struct share {
    uint64_t address;
    struct amount amount;
    const struct span *span;
};

typedef VEC(struct share) share_vec;

static void add_span(const struct heatmap *map, struct span_set *set, const struct sample *sample,
                     uint32_t first, uint32_t last)
{
    const struct sample_tables *tables = &map->profile->tables;
    const struct thread *thread = &tables->threads.items[sample->thread];
    struct span span = {.location = &tables->locations.items[first]};
    if (!heat_target_address(map->profile, &map->target, thread, span.location, &span.first) ||
        !heat_target_address(map->profile, &map->target, thread, &tables->locations.items[last],
                             &span.last) ||
        span.last < span.first || span.last - span.first > MAX_RUN_BYTES)
        return;
    uint32_t number = id_map_number(&set->numbers, key_of_pair(first, last));
    while (number >= set->spans.count)
        vec_push(&set->spans, span);
    amount_add(&set->spans.items[number].amount, sample);
}

// A run goes from one branch's target to the next branch. Without any runs, samples count.
static void collect_spans(struct heatmap *map, struct span_set *set)
{
    const struct profile *profile = map->profile;
    vec_each (sample, &profile->tables.samples) {
        const struct stack *stack = &profile->tables.stacks.items[sample->stack];
        for (uint32_t i = 1; i < stack->branch_count; i++)
            add_span(map, set, sample, stack_branch(profile, stack, i).to,
                     stack_branch(profile, stack, i - 1).from);
    }
    map->counts_runs = set->spans.count > 0;
    if (map->counts_runs)
        return;
    vec_each (sample, &profile->tables.samples) {
        uint32_t leaf = profile->tables.stacks.items[sample->stack].leaf;
        add_span(map, set, sample, leaf, leaf);
    }
}

// By address.
static share_vec spread(const struct span_set *set, uint64_t bucket_bytes)
{
    share_vec shares = {0};
    vec_each (span, &set->spans) {
        uint64_t first = span->first / bucket_bytes, more = span->last / bucket_bytes - first;
        for (uint64_t i = 0; i <= more; i++)
            vec_push(&shares, (struct share){(first + i) * bucket_bytes, span->amount, span});
    }
    vec_sort_by(&shares, address);
    return shares;
}

static void fill_buckets(struct heatmap *map, const share_vec *shares)
{
    uint64_t most = 0;
    vec_each (share, shares) {
        if (!map->buckets.count || vec_last(&map->buckets).address != share->address) {
            vec_push(&map->buckets, (struct heat_bucket){.address = share->address});
            most = 0;
        }
        struct heat_bucket *bucket = &vec_last(&map->buckets);
        amount_join(&bucket->amount, share->amount);
        amount_join(&map->total, share->amount);
        if (share->amount.weight >= most) {
            most = share->amount.weight;
            bucket->hottest = share->span->location;
        }
    }
}

static uint64_t buckets_over(const struct heatmap *map, uint64_t address, uint64_t size)
{
    return size ? (address % map->bucket_bytes + size - 1) / map->bucket_bytes + 1 : 0;
}

// The last is for what lies in none of the others.
static void list_sections(struct heatmap *map)
{
    const struct module_layout *layout =
        map->target.module ? module_layout(map->target.module) : NULL;
    for (size_t i = 0; layout && i < layout->section_count; i++) {
        const struct module_section *section = &layout->sections[i];
        vec_push(&map->sections, (struct heat_section){section->name, section->svma, section->size,
                                                       .bucket_count = buckets_over(
                                                           map, section->svma, section->size)});
    }
    vec_sort_by(&map->sections, address);
    vec_push(&map->sections, (struct heat_section){.name = "[no section]"});
}

struct code_extent {
    uint64_t address, end;
    enum tier tier;
};

// Code that reused an address counts once.
static void list_tiers(struct heatmap *map, const struct span_set *set)
{
    AUTO_VEC VEC(struct code_extent) extents = {0};
    vec_each (span, &set->spans) {
        if (span->location->code == NO_ID)
            continue;
        struct jit_code code = space_code(map->profile->replay.space, span->location->code);
        vec_push(&extents,
                 (struct code_extent){code.address, add_saturating(code.address, code.size),
                                      span->location->tier});
    }
    vec_sort_by(&extents, address);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        struct heat_section section = {.name = tier_name(tier)};
        uint64_t covered = 0;
        vec_each (extent, &extents) {
            uint64_t start = MAX(extent->address, covered);
            if (extent->tier != tier || extent->end <= start)
                continue;
            bool shares_bucket =
                covered && (covered - 1) / map->bucket_bytes == start / map->bucket_bytes;
            section.size += extent->end - start;
            section.bucket_count += buckets_over(map, start, extent->end - start) - shares_bucket;
            covered = extent->end;
        }
        vec_push(&map->sections, section);
    }
}

static size_t section_of(const struct heatmap *map, const struct share *share)
{
    if (map->target.process)
        return share->span->location->tier;
    uint64_t address = MAX(share->address, share->span->first);
    const struct heat_section *all = map->sections.items;
    size_t none = map->sections.count - 1,
           before = count_before(i, none, all[i].address <= address);
    while (before && !all[before - 1].size)
        before--;
    return before && address - all[before - 1].address < all[before - 1].size ? before - 1 : none;
}

static void fill_sections(struct heatmap *map, const share_vec *shares)
{
    AUTO_FREE uint64_t *last_touched = xcalloc(map->sections.count, sizeof *last_touched);
    struct heat_bucket *bucket = map->buckets.items;
    vec_each (share, shares) {
        size_t index = section_of(map, share);
        struct heat_section *section = &map->sections.items[index];
        section->touched_buckets +=
            !section->touched_buckets || last_touched[index] != share->address;
        last_touched[index] = share->address;
        amount_join(&section->amount, share->amount);
        bucket += bucket->address != share->address;
        if (bucket->hottest == share->span->location)
            bucket->section = section->name;
        // Code that nobody announced has no known extent.
        if (map->target.process && share->span->location->code == NO_ID)
            section->size = section->bucket_count = 0;
    }
    vec_keep_if(section, &map->sections, section->amount.count || section->size);
}

static struct working_set working_set_of(const share_vec *lines, const char *unit,
                                         uint64_t unit_bytes)
{
    AUTO_VEC VEC(struct sort_entry) units = {0};
    double total = 0;
    vec_each (line, lines) {
        if (!units.count || line[-1].address / unit_bytes != line->address / unit_bytes)
            vec_push(&units, (struct sort_entry){0});
        vec_last(&units).key = add_saturating(vec_last(&units).key, line->amount.weight);
        total += (double)line->amount.weight;
    }
    sort_by_key(units.items, units.count);
    struct working_set set = {unit, unit_bytes, .touched = units.count};
    double held = 0;
    for (size_t i = units.count; i--; held += (double)units.items[i].key)
        for (size_t share = 0; share < HEAT_SHARE_COUNT; share++)
            set.holding[share] += held * 100 < total * heat_share_percents[share];
    return set;
}

static void fill_working_sets(struct heatmap *map, const struct span_set *set)
{
    AUTO_VEC share_vec lines = spread(set, HEAT_LINE_BYTES);
    map->working_sets[0] = working_set_of(&lines, "cache line", HEAT_LINE_BYTES);
    map->working_sets[1] = working_set_of(&lines, "page", 4 << 10);
    map->working_sets[2] = working_set_of(&lines, "huge page", 2 << 20);
}

static void fill_moments(struct heatmap *map)
{
    const struct sample_tables *tables = &map->profile->tables;
    CLEANUP(id_map_free) struct id_map buckets = {0};
    CLEANUP(id_map_free) struct id_map moments = {0};
    vec_each (bucket, &map->buckets)
        id_map_number(&buckets, bucket->address / map->bucket_bytes);
    map->start_ns = UINT64_MAX;
    vec_each (sample, &tables->samples) {
        map->start_ns = MIN(map->start_ns, sample->time_ns);
        map->end_ns = MAX(map->end_ns, sample->time_ns);
    }
    uint64_t slot_ns = (map->end_ns - map->start_ns) / HEAT_TIME_SLOTS + 1;
    vec_each (sample, &tables->samples) {
        uint64_t address;
        if (!heat_target_address(map->profile, &map->target, &tables->threads.items[sample->thread],
                                 sample_leaf(map->profile, sample), &address))
            continue;
        struct heat_moment moment = {.bucket = id_map_get(&buckets, address / map->bucket_bytes),
                                     .slot =
                                         (uint32_t)((sample->time_ns - map->start_ns) / slot_ns)};
        if (moment.bucket == NO_ID)
            continue;
        uint32_t number = id_map_number(&moments, key_of_pair(moment.bucket, moment.slot));
        while (number >= map->moments.count)
            vec_push(&map->moments, moment);
        amount_add(&map->moments.items[number].amount, sample);
    }
}

bool heatmap_init(struct heatmap *map, const struct profile *profile,
                  const struct heat_target *target, const struct heatmap_options *options,
                  struct error *err)
{
    *map = (struct heatmap){.profile = profile,
                            .target = *target,
                            .bucket_bytes =
                                options->bucket_bytes ? options->bucket_bytes : HEAT_LINE_BYTES};
    if (target->module && !binary_loads(profile, target->module, &map->loads, err))
        return false;
    struct span_set set = {0};
    collect_spans(map, &set);
    AUTO_VEC share_vec shares = spread(&set, map->bucket_bytes);
    fill_buckets(map, &shares);
    if (target->process)
        list_tiers(map, &set);
    else
        list_sections(map);
    fill_sections(map, &shares);
    fill_working_sets(map, &set);
    if (options->with_time && profile->log->has_times && map->total.count)
        fill_moments(map);
    vec_free(&set.spans);
    id_map_free(&set.numbers);
    return true;
}

void heatmap_free(struct heatmap *map)
{
    vec_free(&map->buckets);
    vec_free(&map->sections);
    vec_free(&map->loads);
    vec_free(&map->moments);
}

void heatmap_quality(const struct heatmap *map, struct quality *ret)
{
    const struct sample_tables *tables = &map->profile->tables;
    struct profile part = *map->profile;
    memset(&part.tables.samples, 0, sizeof part.tables.samples);
    part.sample_count = map->target.amount.count;
    part.total_weight = map->target.amount.weight;
    vec_each (sample, &tables->samples) {
        uint64_t address;
        if (heat_target_address(&part, &map->target, &tables->threads.items[sample->thread],
                                sample_leaf(&part, sample), &address))
            vec_push(&part.tables.samples, *sample);
    }
    quality_init(ret, &part);
    vec_free(&part.tables.samples);
}
