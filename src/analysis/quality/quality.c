#include "analysis/quality/quality.h"

#include "analysis/quality/hidden_frames.h"
#include "analysis/quality/remedies.h"
#include "analysis/rows.h"
#include "base/map.h"
#include "base/text.h"
#include "runtime/runtimes.h"

#include <inttypes.h>

// A chain of frame pointers does not say where it ends, but these are known to begin a thread.
static bool is_thread_entry(const char *name)
{
    static const char *const names[] = {
        "_start",
        "__libc_start_main",
        "__libc_start_call_main",
        "libc_start_main_stage2",
        "__libc_init",
        "start_thread",
        "__start_thread",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "thread_start",
        "ret_from_fork",
        "ret_from_fork_asm",
        "common_startup_64",
        "secondary_startup_64_no_verify",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

struct account {
    struct quality *quality;
    const struct profile *profile;
    struct id_map name_fault_indexes, stack_fault_indexes, hidden_fault_indexes;
    struct amount whole, truncated, unsampled;
    struct amount *untold_under; // by root function
    struct hidden_frames hidden;
};

static void add_fault(shortcoming_vec *faults, struct id_map *indexes, struct shortcoming fault,
                      const struct sample *sample)
{
    uint64_t key = hash_pair(hash_pair((uintptr_t)fault.library, (uintptr_t)fault.remedy),
                             (uintptr_t)fault.cause);
    uint32_t index = id_map_number(indexes, key);
    if (index == faults->count)
        vec_push(faults, fault);
    faults->items[index].samples += sample->count;
    faults->items[index].weight = add_saturating(faults->items[index].weight, sample->weight);
}

static void count_naming(struct account *account, const struct location *leaf,
                         const struct sample *sample)
{
    struct quality *quality = account->quality;
    if (leaf->naming == NAMING_SURE) {
        quality->named += sample->count;
        quality->named_weight = add_saturating(quality->named_weight, sample->weight);
        return;
    }
    *(leaf->naming == NAMING_AMBIGUOUS ? &quality->ambiguous : &quality->unnamed) += sample->count;
    add_fault(&quality->name_faults, &account->name_fault_indexes,
              naming_shortcoming(account->profile, sample), sample);
}

static void count_stack(struct account *account, const struct stack *stack,
                        const struct sample *sample)
{
    const struct profile *profile = account->profile;
    if (stack->end == WALK_COMPLETE) {
        amount_add(&account->whole, sample);
    } else if (stack->end == WALK_UNTOLD) {
        const struct location *root = stack_location(profile, stack, stack->count - 1);
        uint32_t frame = root->first_frame + root->frame_count - 1;
        amount_add(&account->untold_under[profile->frames.items[frame].function], sample);
    } else {
        amount_add(&account->truncated, sample);
        add_fault(&account->quality->stack_faults, &account->stack_fault_indexes,
                  stack_shortcoming(profile, sample), sample);
    }
}

static void count_hidden(struct account *account, const struct stack *stack,
                         const struct sample *sample)
{
    struct quality *quality = account->quality;
    static const struct shortcoming beyond_cut = {.code = "cut",
                                                  .cause = "they lie beyond the cut of the stack",
                                                  .remedy = "see why it is under [truncated]"};
    const struct shortcoming *cause = hidden_frames_of(&account->hidden, stack);
    if (!cause && stack->end != WALK_COMPLETE && stack->end != WALK_UNTOLD &&
        stack_shortcoming(account->profile, sample).hides_frames)
        cause = &beyond_cut;
    if (!cause)
        return;
    quality->hidden_frames += sample->count;
    quality->hidden_weight = add_saturating(quality->hidden_weight, sample->weight);
    add_fault(&quality->hidden_faults, &account->hidden_fault_indexes, *cause, sample);
}

static void count_sample(struct account *account, const struct sample *sample)
{
    const struct profile *profile = account->profile;
    const struct stack *stack = &profile->tables.stacks.items[sample->stack];
    const struct location *leaf = stack_location(profile, stack, 0);
    count_naming(account, leaf, sample);
    if (leaf->address == UNSAMPLED_ADDRESS)
        amount_add(&account->unsampled, sample);
    count_hidden(account, stack, sample);

    // Folded stacks, which have no addresses, may start anywhere: nothing tells if they are whole.
    bool has_address = leaf->address || leaf->module;
    if (!leaf->named_frame || stack->end != WALK_UNTOLD ||
        (has_address && !profile->log->may_lack_roots))
        account->quality->has_stacks |= profile->log->types.items[sample->type].has_stacks;
    count_stack(account, stack, sample);
}

static void settle_stacks(struct account *account)
{
    struct quality *quality = account->quality;
    struct amount whole = account->whole;
    for (size_t i = 0; i < account->profile->functions.count; i++)
        if (account->untold_under[i].count &&
            is_thread_entry(account->profile->functions.items[i].name))
            amount_join(&whole, account->untold_under[i]);
    quality->whole_stacks = whole.count;
    quality->whole_weight = whole.weight;
    quality->truncated_stacks = account->truncated.count;
    quality->truncated_weight = account->truncated.weight;
    quality->unsampled = account->unsampled.count;
    quality->unsampled_weight = account->unsampled.weight;
}

static void note_other_events(struct quality *quality, const struct profile *profile)
{
    CLEANUP(buffer_free) struct buffer others = {0};
    for (size_t type = 0; profile->shown_type != NO_ID && type < profile->log->types.count; type++)
        if (type != profile->shown_type && profile->samples_of_type.items[type])
            buffer_format(&others, "%s%s (%" PRIu64 ")", others.count ? ", " : "",
                          profile->log->types.items[type].name,
                          profile->samples_of_type.items[type]);
    if (others.count)
        vec_push(&quality->notes, pool_format(&quality->strings, "Other events, for --event: %s.",
                                              buffer_text(&others)));
}

// One garbled period is enough to outweigh all the other samples.
static void note_heavy_samples(struct quality *quality, const struct profile *profile)
{
    enum { MAX_EVEN_RATIO = 1000000 };
    uint64_t whole = profile->total_weight;
    vec_each (sample, &profile->tables.samples) {
        uint64_t others = profile->sample_count - sample->count;
        if (sample->weight > whole / 2 && sample->count && others &&
            sample->weight / sample->count / MAX_EVEN_RATIO > (whole - sample->weight) / others) {
            vec_push(&quality->notes,
                     "A few samples weigh over a million times the others, and decide the shares. "
                     "If that is damage, go by the counts.");
            return;
        }
    }
}

static bool has_tier(const struct profile *profile, const char *word)
{
    return vec_find(location, &profile->tables.locations,
                    location->tier_word && text_equal(location->tier_word, word)) != NULL;
}

void quality_note_native_rows(struct quality *quality, const struct profile *profile)
{
    bool is_of_time = profile->shown_type == NO_ID ||
                      !event_is_hooked(&profile->log->types.items[profile->shown_type]);
    for (runtime_list row = runtimes; is_of_time && !profile->with_native && *row; row++)
        if ((*row)->report_note && has_tier(profile, (*row)->name))
            vec_push(&quality->notes, (*row)->report_note);
}

static void add_notes(const struct account *account)
{
    struct quality *quality = account->quality;
    const struct profile *profile = account->profile;
    if (source_damage_note(profile->replay.source))
        vec_push(&quality->notes, source_damage_note(profile->replay.source));
    note_heavy_samples(quality, profile);
    note_other_events(quality, profile);
    const struct event_type *type =
        profile->shown_type == NO_ID ? NULL : &profile->log->types.items[profile->shown_type];
    if (type && type->excludes_kernel && !event_is_hooked(type))
        vec_push(&quality->notes,
                 quality->unsampled && starts_with(type->name, WALL_CLOCK_EVENT)
                     ? "Time in the kernel is [unsampled]: this recording sampled user code only."
                     : "Time in the kernel is left out: this recording sampled user code only.");
    if (quality->throttles)
        vec_push(&quality->notes, pool_format(&quality->strings,
                                              "The kernel throttled sampling %" PRIu64
                                              " times; a lower rate (-F) avoids that.",
                                              quality->throttles));
    vec_each (note, &profile->log->notes)
        if (!vec_find(known, &quality->notes, text_equal(*known, *note)))
            vec_push(&quality->notes, *note);
}

static int by_falling_weight(const void *left, const void *right)
{
    const struct shortcoming *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    int order = compare_text(a->library, b->library);
    order = order ? order : compare_text(a->code, b->code);
    return order ? order : compare_text(a->remedy, b->remedy);
}

void quality_init(struct quality *quality, const struct profile *profile)
{
    if (profile->with_native) // Hiding a frame mends nothing.
        profile = profile->with_native;
    *quality = (struct quality){.samples = profile->sample_count,
                                .weight = profile->total_weight,
                                .lost = profile->log->lost_samples,
                                .is_damaged = source_is_damaged(profile->replay.source),
                                .throttles = profile->log->throttles};
    struct account account = {.quality = quality, .profile = profile};
    account.untold_under = xcalloc(profile->functions.count, sizeof *account.untold_under);
    hidden_frames_init(&account.hidden, profile);
    vec_each (sample, &profile->tables.samples) {
        prefetch_later_leaf(profile, sample);
        count_sample(&account, sample);
    }
    settle_stacks(&account);
    add_notes(&account);
    vec_sort(&quality->name_faults, by_falling_weight);
    vec_sort(&quality->stack_faults, by_falling_weight);
    vec_sort(&quality->hidden_faults, by_falling_weight);
    hidden_frames_free(&account.hidden);
    id_map_free(&account.hidden_fault_indexes);
    free(account.untold_under);
    id_map_free(&account.name_fault_indexes);
    id_map_free(&account.stack_fault_indexes);
}

void quality_free(struct quality *quality)
{
    vec_free(&quality->name_faults);
    vec_free(&quality->stack_faults);
    vec_free(&quality->hidden_faults);
    vec_free(&quality->notes);
    pool_free(&quality->strings);
}
