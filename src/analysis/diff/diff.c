#include "analysis/diff/diff.h"

#include "analysis/diff/noise.h"
#include "analysis/overview.h"
#include "analysis/stack_amounts.h"
#include "analysis/tiers/charge.h"

#include <linux/perf_event.h>
#include <math.h>

// A function has changed tier only if each side has this much of it in its main one.
#define CLEAR_MAJORITY (2.0 / 3)

struct tally {
    struct amount self, total;
    struct amount charged[TIER_COUNT]; // samples that it was the running code of
    enum tier seen_tier;               // for a function that never was
    uint32_t last_sample_plus_one;
};

struct tallies {
    const struct profile *profile;
    struct tally *of_function;
    double effective_count;
    bool is_of_program;
};

static void count_sample(struct tallies *tallies, uint32_t sample_id)
{
    const struct profile *profile = tallies->profile;
    const struct sample *sample = &profile->tables.samples.items[sample_id];
    const struct location *charged = charged_location(profile, sample->stack);
    bool is_leaf = true;
    for (struct frame_walk walk = frames_from_leaf(profile, sample->stack);
         next_frame(profile, &walk);) {
        if (tallies->is_of_program && !walk.location->is_program)
            continue;
        struct tally *tally = &tallies->of_function[profile->frames.items[walk.frame].function];
        if (tally->last_sample_plus_one == sample_id + 1)
            continue;
        tally->last_sample_plus_one = sample_id + 1;
        tally->seen_tier = walk.location->tier;
        amount_add(&tally->total, sample);
        if (is_leaf)
            amount_add(&tally->self, sample);
        is_leaf = false;
        if (walk.location == charged)
            amount_add(&tally->charged[charged->tier], sample);
    }
}

static struct tallies count_profile(const struct profile *profile, bool is_of_program)
{
    struct tallies tallies = {profile, xcalloc(profile->functions.count, sizeof(struct tally)),
                              .is_of_program = is_of_program};
    for (uint32_t id = 0; id < profile->tables.samples.count; id++)
        count_sample(&tallies, id);
    tallies.effective_count = round(effective_sample_count(profile));
    return tallies;
}

static struct diff_side side_of(const struct diff *diff, const struct tallies *tallies,
                                uint32_t function)
{
    if (function == NO_ID || !tallies->of_function[function].total.count)
        return (struct diff_side){.function = NO_ID, .tier = TIER_COUNT};
    const struct tally *tally = &tallies->of_function[function];
    struct diff_side side = {function, tally->self, tally->total, .tier = tally->seen_tier};
    side.share = (double)diff_amount(diff, &side) / (double)MAX(tallies->profile->total_weight, 1);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (tally->charged[tier].weight > tally->charged[side.tier].weight)
            side.tier = tier;
    return side;
}

static void add_row(struct diff *diff, const struct tallies *tallies, uint32_t base, uint32_t next)
{
    struct diff_row row = {.sides = {side_of(diff, &tallies[SIDE_BASE], base),
                                     side_of(diff, &tallies[SIDE_NEXT], next)},
                           .p_value = 1};
    if (row.sides[SIDE_BASE].function != NO_ID || row.sides[SIDE_NEXT].function != NO_ID)
        vec_push(&diff->rows, row);
}

static bool is_compared(const struct diff_row *row)
{
    return row->sides[SIDE_BASE].share > 0 || row->sides[SIDE_NEXT].share > 0;
}

// Sets the change, and returns its uncorrected p-value.
static double test_amount(const struct diff *diff, const struct tallies *tallies,
                          struct diff_row *row)
{
    double all_a = tallies[SIDE_BASE].effective_count, all_b = tallies[SIDE_NEXT].effective_count;
    double share_a = row->sides[SIDE_BASE].share, share_b = row->sides[SIDE_NEXT].share;
    uint64_t a = (uint64_t)llround(share_a * all_a), b = (uint64_t)llround(share_b * all_b);
    double growth = (double)diff->profiles[SIDE_NEXT]->total_weight /
                    (double)MAX(diff->profiles[SIDE_BASE]->total_weight, 1);
    row->growth = share_b * growth - share_a;
    row->change = diff->options.is_absolute ? row->growth : share_b - share_a;
    if (!diff->options.is_absolute)
        return p_of_shares(a, (uint64_t)all_a, b, (uint64_t)all_b);
    return p_of_counts(a, b, all_a * growth / (all_a * growth + all_b));
}

// Returns how many have any of the compared amount.
static size_t test_amounts(const struct diff *diff, const struct tallies *tallies,
                           struct diff_row *rows, size_t count)
{
    AUTO_FREE double *p_values = xcalloc(count, sizeof *p_values);
    size_t compared = 0;
    for (size_t i = 0; i < count; i++)
        if (is_compared(&rows[i]))
            p_values[compared++] = test_amount(diff, tallies, &rows[i]);
    correct_for_many(p_values, compared);
    const double *next_p = p_values;
    for (size_t i = 0; i < count; i++) {
        struct diff_row *row = &rows[i];
        row->p_value = is_compared(row) ? *next_p++ : 1;
        row->is_beyond_noise =
            row->p_value < DIFF_NOISE_LEVEL && fabs(row->change) >= DIFF_NOISE_FLOOR;
    }
    return compared;
}

static bool has_changed_tier(const struct diff *diff, const struct tallies *tallies,
                             const struct diff_row *row)
{
    enum tier old_tier = row->sides[SIDE_BASE].tier;
    if (old_tier == row->sides[SIDE_NEXT].tier)
        return false;
    uint64_t in_old_tier[SIDE_COUNT], all[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        uint32_t function = row->sides[side].function;
        if (function == NO_ID || is_only_a_label(&diff->profiles[side]->functions.items[function]))
            return false;
        // Another profiler's file may not tell the tier.
        if (row->sides[side].tier == TIER_JIT && diff->profiles[side]->log->named_frames.count)
            return false;
        const struct amount *charged = tallies[side].of_function[function].charged;
        struct amount sum = {0};
        for (enum tier tier = 0; tier < TIER_COUNT; tier++)
            amount_join(&sum, charged[tier]);
        double weight = (double)sum.weight;
        if (!sum.weight || (double)charged[row->sides[side].tier].weight < CLEAR_MAJORITY * weight)
            return false;
        // A few heavy samples are worth no more than their number, many light ones than their
        // share.
        double share = weight / (double)diff->profiles[side]->total_weight;
        double worth = MIN((double)sum.count, share * tallies[side].effective_count);
        all[side] = (uint64_t)llround(worth);
        in_old_tier[side] = (uint64_t)llround(worth * ((double)charged[old_tier].weight / weight));
    }
    double p =
        p_of_shares(in_old_tier[SIDE_BASE], all[SIDE_BASE], in_old_tier[SIDE_NEXT], all[SIDE_NEXT]);
    return diff->is_exact || p * (double)diff->rows.count < DIFF_NOISE_LEVEL;
}

static size_t compare_exactly(const struct diff *diff, struct diff_row *rows, size_t count)
{
    size_t compared = 0;
    double whole = (double)MAX(diff->profiles[SIDE_BASE]->total_weight, 1);
    for (size_t i = 0; i < count; i++) {
        struct diff_row *row = &rows[i];
        const struct diff_side *a = &row->sides[SIDE_BASE], *b = &row->sides[SIDE_NEXT];
        compared += is_compared(row);
        row->change = row->growth =
            ((double)diff_amount(diff, b) - (double)diff_amount(diff, a)) / whole;
        row->is_beyond_noise = diff_amount(diff, a) != diff_amount(diff, b);
        row->p_value = !row->is_beyond_noise;
    }
    return compared;
}

static size_t compare_rows(const struct diff *diff, const struct tallies *tallies,
                           struct diff_row *rows, size_t count)
{
    return diff->is_exact ? compare_exactly(diff, rows, count)
                          : test_amounts(diff, tallies, rows, count);
}

static void add_activities(struct diff *diff, enum side side)
{
    const struct profile *profile = diff->profiles[side];
    struct amount amounts[ACTIVITY_COUNT];
    amounts_by_activity(profile, amounts);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        diff->activities[activity].sides[side] = (struct diff_side){
            .function = NO_ID,
            .self = amounts[activity],
            .total = amounts[activity],
            .share = (double)amounts[activity].weight / (double)MAX(profile->total_weight, 1),
            .tier = TIER_COUNT};
}

// As `trace` writes it: a sample for each instruction.
static bool is_trace(const struct profile *profile)
{
    if (profile->log->types.count != 1)
        return false;
    const struct event_type *type = &profile->log->types.items[0];
    return type->perf_type == PERF_TYPE_HARDWARE &&
           type->perf_config == PERF_COUNT_HW_INSTRUCTIONS && !type->is_frequency &&
           type->rate == 1 && type->precision == 3;
}

static int by_importance(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    int order = COMPARE(b->is_beyond_noise || b->has_changed_tier,
                        a->is_beyond_noise || a->has_changed_tier);
    order = order ? order : COMPARE(fabs(b->change), fabs(a->change));
    order = order ? order : COMPARE(b->sides[SIDE_NEXT].share, a->sides[SIDE_NEXT].share);
    return order ? order
                 : COMPARE(key_of_pair(a->sides[0].function, a->sides[1].function),
                           key_of_pair(b->sides[0].function, b->sides[1].function));
}

void diff_init(struct diff *diff, const struct profile *base, const struct profile *next,
               struct diff_options options)
{
    *diff = (struct diff){.profiles = {base, next}, .options = options};
    diff->is_exact = is_trace(base) && is_trace(next);
    diff->options.is_absolute |= diff->is_exact;
    struct tallies tallies[SIDE_COUNT] = {count_profile(base, options.is_of_program),
                                          count_profile(next, options.is_of_program)};
    CLEANUP(function_matches_free) struct function_matches matches;
    function_matches_init(&matches, base, next);
    for (uint32_t id = 0; id < base->functions.count; id++)
        add_row(diff, tallies, id, matches.other[SIDE_BASE][id]);
    for (uint32_t id = 0; id < next->functions.count; id++)
        if (matches.other[SIDE_NEXT][id] == NO_ID)
            add_row(diff, tallies, NO_ID, id);
    diff->compared_count = compare_rows(diff, tallies, diff->rows.items, diff->rows.count);
    add_activities(diff, SIDE_BASE);
    add_activities(diff, SIDE_NEXT);
    compare_rows(diff, tallies, diff->activities, ACTIVITY_COUNT);
    vec_each (row, &diff->rows)
        row->has_changed_tier = has_changed_tier(diff, tallies, row);
    vec_sort(&diff->rows, by_importance);
    free(tallies[SIDE_BASE].of_function);
    free(tallies[SIDE_NEXT].of_function);
}

void diff_free(struct diff *diff)
{
    vec_free(&diff->rows);
}

const struct function *diff_row_function(const struct diff *diff, const struct diff_row *row)
{
    enum side side = row->sides[SIDE_NEXT].function == NO_ID ? SIDE_BASE : SIDE_NEXT;
    return &diff->profiles[side]->functions.items[row->sides[side].function];
}
