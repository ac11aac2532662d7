#include "analysis/tiers/tiers.h"

#include "analysis/tiers/charge.h"
#include "base/sort.h"
#include "profile/compilations.h"
#include "runtime/runtimes.h"

enum { LEVEL_NONE, LEVEL_INTERPRETER, LEVEL_BASELINE, LEVEL_MID, LEVEL_TOP };

// One function in one process.
struct instance {
    uint32_t history;
    uint64_t task;  // the thread that ran it
    bool is_shared; // among several
    // As of the sample being looked at: its optimising compilations, and the last one's level.
    uint32_t optimizations, compiled_level;
};

struct optimization {
    uint64_t time_ns;
    uint32_t instance, level;
};

// One function on one thread. Threads are apart because each may have a compiler of its own.
struct progress_on_thread {
    uint32_t highest, last; // levels
    uint32_t optimizations; // that its instance had at the last sample
};

struct charge {
    const struct location *location; // NULL until it is worked out
    const struct process *process;   // that has its code, if there is a record of it
    uint32_t history;                // or NO_ID
};

struct builder {
    struct tier_report *report;
    const struct profile *profile;
    struct charge *charges; // by stack
    struct id_map history_ids, instance_ids;
    VEC(struct instance) instances;
    VEC(struct optimization) optimizations;
};

unsigned tier_level(enum tier tier)
{
    static const uint8_t levels[TIER_COUNT] = {
        [TIER_INTERPRETER] = LEVEL_INTERPRETER, [TIER_BASELINE] = LEVEL_BASELINE,
        [TIER_WASM_BASELINE] = LEVEL_BASELINE,  [TIER_MID] = LEVEL_MID,
        [TIER_OPTIMIZED] = LEVEL_TOP,           [TIER_WASM_OPTIMIZED] = LEVEL_TOP};
    return levels[tier];
}

static uint32_t history_of(struct builder *builder, uint32_t function)
{
    uint32_t id = id_map_number(&builder->history_ids, function);
    if (id == builder->report->functions.count) {
        struct tier_history history = {.function = function};
        for (enum tier tier = 0; tier < TIER_COUNT; tier++)
            history.stays[tier].reached_ns = NEVER;
        vec_push(&builder->report->functions, history);
    }
    return id;
}

// It has no history: the functions that it runs are optimised, never itself.
static bool is_interpreter(const struct profile *profile, const struct location *location)
{
    const struct function *function =
        &profile->functions.items[outermost_function(profile, location)];
    return location->tier == TIER_INTERPRETER && !function->file &&
           runtime_of_interpreter(function->name);
}

static const struct charge *charge_of(struct builder *builder, const struct sample *sample)
{
    const struct profile *profile = builder->profile;
    struct charge *charge = &builder->charges[sample->stack];
    if (charge->location)
        return charge;
    const struct location *location = charged_location(profile, sample->stack);
    *charge = (struct charge){.location = location, .history = NO_ID};
    if (is_program_code(profile, location) && !is_interpreter(profile, location))
        charge->history = history_of(builder, outermost_function(profile, location));
    if (location->code != NO_ID)
        charge->process = space_code(profile->replay.space, location->code).process;
    return charge;
}

static uint64_t instance_key(const struct process *process, uint64_t function_key)
{
    return hash_pair((uintptr_t)process, function_key);
}

static uint64_t task_of(const struct builder *builder, const struct sample *sample)
{
    return task_key(&builder->profile->tables.threads.items[sample->thread]);
}

static struct instance *instance_of(struct builder *builder, const struct charge *charge,
                                    const struct sample *sample)
{
    uint32_t id =
        id_map_number(&builder->instance_ids, instance_key(charge->process, charge->history));
    if (id == builder->instances.count)
        vec_push(&builder->instances,
                 (struct instance){.history = charge->history, .task = task_of(builder, sample)});
    return &builder->instances.items[id];
}

static void reach(struct builder *builder, struct tier_history *history, enum tier tier,
                  const char *word, uint64_t time_ns)
{
    struct tier_stay *stay = &history->stays[tier];
    stay->reached_ns =
        MIN(stay->reached_ns, subtract_saturating(time_ns, builder->profile->tables.start_ns));
    if (!stay->word)
        stay->word = pool_text(&builder->report->words, word);
    if (!history->amount.count || tier_level(tier) > tier_level(history->best))
        history->best = tier;
}

static void add_to_slice(struct tier_slice *slice, enum tier tier, const struct sample *sample)
{
    amount_add(&slice->all, sample);
    amount_add(&slice->tiers[tier], sample);
}

// Returns the length of one.
static uint64_t make_slices(struct tier_report *report, size_t count)
{
    const struct sample_tables *tables = &report->profile->tables;
    if (!report->profile->log->has_times || !tables->samples.count)
        return 0;
    uint64_t first_ns = NEVER, last_ns = 0;
    vec_each (sample, &tables->samples) {
        first_ns = MIN(first_ns, subtract_saturating(sample->time_ns, tables->start_ns));
        last_ns = MAX(last_ns, subtract_saturating(sample->time_ns, tables->start_ns));
    }
    uint64_t length_ns = add_saturating((last_ns - first_ns) / count, 1);
    for (uint64_t from_ns = first_ns; report->slices.count < count;
         from_ns = vec_last(&report->slices).until_ns)
        vec_push(&report->slices, (struct tier_slice){from_ns, add_saturating(from_ns, length_ns)});
    return length_ns;
}

static void count_samples(struct builder *builder, size_t slice_count)
{
    struct tier_report *report = builder->report;
    const struct sample_tables *tables = &builder->profile->tables;
    uint64_t slice_ns = make_slices(report, slice_count);
    vec_each (sample, &tables->samples) {
        const struct charge *charge = charge_of(builder, sample);
        enum tier tier = charge->location->tier;
        add_to_slice(&report->whole, tier, sample);
        if (slice_ns) {
            uint64_t since_ns = subtract_saturating(sample->time_ns, tables->start_ns) -
                                report->slices.items[0].from_ns;
            add_to_slice(&report->slices.items[MIN(since_ns / slice_ns, slice_count - 1)], tier,
                         sample);
        }
        if (charge->history == NO_ID)
            continue;
        struct tier_history *history = &report->functions.items[charge->history];
        reach(builder, history, tier, charge->location->tier_word, sample->time_ns);
        amount_add(&history->amount, sample);
        if (sample->activity == ACTIVITY_PROGRAM || sample->activity == ACTIVITY_RUNTIME)
            amount_add(&history->improvable, sample);
        amount_add(&history->stays[tier].amount, sample);
        struct instance *instance = instance_of(builder, charge, sample);
        instance->is_shared |= instance->task != task_of(builder, sample);
    }
}

static void index_histories(const struct builder *builder, struct id_map *ret)
{
    for (uint32_t id = 0; id < builder->report->functions.count; id++) {
        const struct function *function =
            &builder->profile->functions.items[builder->report->functions.items[id].function];
        struct function_name name = {function->name, function->signature, function->file,
                                     function->line, function->column};
        if (!function->is_ambiguous)
            *id_map_slot(ret, function_name_key(&name)) = id;
    }
}

// Code that begins just as the same function's code of that size ends elsewhere has only moved.
static bool has_moved(struct id_map *ends, const struct jit_code *code, uint32_t instance,
                      const struct space *space)
{
    uint64_t shape = key_of_pair(instance, code->size);
    uint32_t ended = id_map_get(ends, hash_pair(code->from_ns, shape));
    *id_map_slot(ends, hash_pair(code->until_ns, shape)) = code->id;
    return ended != NO_ID && space_code(space, ended).address != code->address;
}

static void count_compilations(struct builder *builder)
{
    struct space *space = builder->profile->replay.space;
    CLEANUP(id_map_free) struct id_map histories = {0};
    CLEANUP(id_map_free) struct id_map ends = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    index_histories(builder, &histories);
    for (uint32_t id = 0; id < space_code_count(space); id++) {
        struct jit_code code = space_code(space, id);
        struct code_details details;
        if (!describe_compilation(space, &code, &arena, &details))
            continue;
        uint32_t history_id = id_map_get(&histories, function_name_key(&details.function));
        uint32_t instance =
            id_map_get(&builder->instance_ids, instance_key(code.process, history_id));
        if (instance == NO_ID || has_moved(&ends, &code, instance, space))
            continue;
        struct tier_history *history = &builder->report->functions.items[history_id];
        reach(builder, history, details.tier, details.tier_word, code.from_ns);
        history->stays[details.tier].compilations++;
        history->compilations++;
        if (tier_level(details.tier) >= LEVEL_MID)
            vec_push(&builder->optimizations,
                     (struct optimization){code.from_ns, instance, tier_level(details.tier)});
    }
}

// Optimised code may be thrown away before any sample lands in it. A record of it does not say
// whose it is, so it counts only where one thread runs the function.
static void apply_optimizations(struct builder *builder, size_t *next, uint64_t time_ns)
{
    for (; *next < builder->optimizations.count; ++*next) {
        const struct optimization *optimization = &builder->optimizations.items[*next];
        struct instance *instance = &builder->instances.items[optimization->instance];
        if (optimization->time_ns > time_ns)
            return;
        instance->optimizations += !instance->is_shared;
        instance->compiled_level = optimization->level;
    }
}

static void follow_sample(struct tier_history *history, struct progress_on_thread *progress,
                          const struct instance *instance, const struct sample *sample,
                          unsigned level)
{
    if (progress->optimizations != instance->optimizations)
        progress->last = MAX(progress->last, instance->compiled_level);
    unsigned highest = MAX(MAX(progress->highest, progress->last), level);
    if (highest >= LEVEL_MID && level < highest)
        amount_add(&history->fallen, sample);
    history->falls += progress->last >= LEVEL_MID && level < progress->last;
    *progress = (struct progress_on_thread){highest, level, instance->optimizations};
}

static void find_falls(struct builder *builder)
{
    const struct sample_tables *tables = &builder->profile->tables;
    AUTO_FREE struct sort_entry *order = xcalloc(tables->samples.count, sizeof *order);
    size_t count = 0;
    for (uint32_t id = 0; id < tables->samples.count; id++) {
        const struct charge *charge = charge_of(builder, &tables->samples.items[id]);
        if (charge->history != NO_ID && tier_level(charge->location->tier))
            order[count++] = (struct sort_entry){tables->samples.items[id].time_ns, id};
    }
    sort_by_key(order, count);
    vec_sort_by(&builder->optimizations, time_ns);
    size_t next_optimization = 0;
    CLEANUP(id_map_free) struct id_map progress_ids = {0};
    AUTO_FREE struct progress_on_thread *all = xcalloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &tables->samples.items[order[i].id];
        const struct charge *charge = charge_of(builder, sample);
        uint32_t id =
            id_map_number(&progress_ids, hash_pair(charge->history, task_of(builder, sample)));
        apply_optimizations(builder, &next_optimization, sample->time_ns);
        follow_sample(&builder->report->functions.items[charge->history], &all[id],
                      instance_of(builder, charge, sample), sample,
                      tier_level(charge->location->tier));
    }
}

static void rank_functions(struct tier_report *report)
{
    struct tier_history *functions = report->functions.items;
    size_t count = report->functions.count;
    AUTO_FREE struct sort_entry *order = sorted_ids(id, count, ~functions[id].amount.weight);
    sort_apply(functions, sizeof *functions, order, count);

    for (uint32_t id = 0; id < count; id++) {
        unsigned level = tier_level(functions[id].best);
        if (level && level < LEVEL_TOP &&
            (double)functions[id].improvable.weight >= HOT_SHARE * (double)report->whole.all.weight)
            vec_push(&report->never_optimized, id);
        order[id] = (struct sort_entry){~functions[id].fallen.weight, id};
    }
    sort_by_key(order, count);
    for (size_t i = 0; i < count && functions[order[i].id].fallen.count; i++)
        vec_push(&report->fell_back, order[i].id);
}

void tier_report_init(struct tier_report *report, const struct profile *profile, size_t slice_count)
{
    *report = (struct tier_report){.profile = profile};
    AUTO_FREE struct charge *charges = xcalloc(profile->tables.stacks.count, sizeof *charges);
    struct builder builder = {.report = report, .profile = profile, .charges = charges};
    count_samples(&builder, slice_count);
    count_compilations(&builder);
    if (profile->log->has_times)
        find_falls(&builder);
    rank_functions(report);
    id_map_free(&builder.history_ids);
    id_map_free(&builder.instance_ids);
    vec_free(&builder.instances);
    vec_free(&builder.optimizations);
}

void tier_report_free(struct tier_report *report)
{
    vec_free(&report->slices);
    vec_free(&report->functions);
    vec_free(&report->never_optimized);
    vec_free(&report->fell_back);
    pool_free(&report->words);
}
