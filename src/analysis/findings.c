#include "analysis/findings.h"

#include "analysis/overview.h"
#include "analysis/tiers/deopts.h"
#include "analysis/tiers/megamorphic.h"
#include "base/sort.h"
#include "event/stall.h"

enum {
    // Fewer make a share uncertain, and a shorter run is mostly start-up.
    MIN_SAMPLES = 200,
    MIN_RUN_MS = 400,
    MIN_GC_PERCENT = 20,
    MIN_COMPILER_PERCENT = 40,
    MIN_MEGAMORPHIC_PERCENT = 15,
    MIN_DEOPT_PERCENT = 10,
    // Any line may fail a few times while its function warms up, so it must go on doing so.
    MIN_DEOPTS = 3,
    MIN_DEOPT_SPREAD_PERCENT = 10,
    MIN_STALL_PERCENT = 2,
    MIN_LONGEST_STALL_MS = 100,
    MIN_BLOCKED_STALL_PERCENT = 33,
};

static enum next_step step_for_gc(const struct profile *profile)
{
    for (size_t i = 0; i < profile->log->types.count; i++)
        if (text_equal(profile->log->types.items[i].name, ALLOC_EVENT) &&
            profile->samples_of_type.items[i])
            return STEP_REPORT_ALLOC;
    vec_each (sample, &profile->tables.samples) {
        if (sample->activity != ACTIVITY_GC)
            continue;
        const struct process *process = profile->tables.threads.items[sample->thread].process;
        const struct runtime *runtime = process_runtime(process, NULL).runtime;
        return runtime && matches_any(runtime->hooked_events, ALLOC_EVENT) ? STEP_RECORD_ALLOC
                                                                           : STEP_REPORT_GC;
    }
    return STEP_REPORT_GC;
}

static void find_activities(struct report_findings *findings, const struct profile *profile)
{
    struct amount amounts[ACTIVITY_COUNT];
    amounts_by_activity(profile, amounts);
    double gc = percent_of(amounts[ACTIVITY_GC].weight, profile->total_weight);
    double compiler = percent_of(amounts[ACTIVITY_COMPILER].weight, profile->total_weight);
    if (gc >= MIN_GC_PERCENT)
        vec_push(&findings->all, (struct report_finding){.kind = FINDING_GC,
                                                         .step = step_for_gc(profile),
                                                         .percent = gc});
    if (compiler >= MIN_COMPILER_PERCENT)
        vec_push(&findings->all, (struct report_finding){.kind = FINDING_COMPILER,
                                                         .step = STEP_TIERS,
                                                         .percent = compiler});
}

// How often the site's line failed in the site's process; 0 if that was all within a short while.
static uint64_t count_failures(const struct deopt_report *deopts, const struct deopt_event *site)
{
    const struct sample_tables *tables = &deopts->profile->tables;
    uint64_t count = 0, first_ns = 0, last_ns = 0;
    vec_each (event, &deopts->events) {
        if (event->pid != site->pid || event->line != site->line || event->file != site->file ||
            !event->reason || event->is_routine)
            continue;
        first_ns = count++ ? first_ns : event->time_ns;
        last_ns = event->time_ns;
    }
    double spread = percent_of(last_ns - first_ns, tables->end_ns - tables->start_ns);
    return spread >= MIN_DEOPT_SPREAD_PERCENT ? count : 0;
}

static void find_deopts(struct report_findings *findings, const struct profile *profile)
{
    CLEANUP(deopt_report_free) struct deopt_report deopts;
    deopt_report_init(&deopts, profile);
    struct report_finding worst = {0};
    vec_each (site, &deopts.sites) {
        const struct deopt_event *event = site->first;
        double share = percent_of(site->amount.weight, profile->total_weight);
        uint64_t count =
            event->file && share >= MIN_DEOPT_PERCENT ? count_failures(&deopts, event) : 0;
        if (count >= MIN_DEOPTS && count > worst.count)
            worst = (struct report_finding){.kind = FINDING_DEOPT,
                                            .step = STEP_TIERS,
                                            .percent = share,
                                            .function = event->inlined ? event->inlined
                                                                       : event->function.name,
                                            .file = event->file,
                                            .line = event->line,
                                            .count = count};
    }
    if (worst.count)
        vec_push(&findings->all, worst);
}

static void find_megamorphic(struct report_findings *findings, const struct profile *profile)
{
    CLEANUP(megamorphic_report_free) struct megamorphic_report caches;
    megamorphic_report_init(&caches, profile);
    struct report_finding finding = {.kind = FINDING_MEGAMORPHIC,
                                     .step = STEP_TIERS,
                                     .percent =
                                         percent_of(caches.all.weight, profile->total_weight)};
    if (finding.percent < MIN_MEGAMORPHIC_PERCENT)
        return;
    megamorphic_find_lines(&caches);
    const struct megamorphic_line *top = caches.lines.items;
    if (!caches.lines.count)
        return;
    if (top->file && top->amount.weight > caches.all.weight / 2) {
        finding.file = pool_text(&findings->strings, top->file);
        finding.line = top->line;
    }
    vec_push(&findings->all, finding);
}

struct stalled_thread {
    uint32_t pid, tid;
    uint64_t count, total_ns, longest_ns;
};

// A thread that used less CPU time than that in all was mostly blocked in its stalls.
static bool has_samples_for(const struct profile *profile, const struct stalled_thread *stalled)
{
    if (event_unit(&profile->log->types.items[profile->shown_type]) != WEIGHT_NANOSECONDS)
        return true;
    uint64_t sampled_ns = 0;
    vec_each (sample, &profile->tables.samples) {
        const struct thread *thread = &profile->tables.threads.items[sample->thread];
        if (thread->pid == stalled->pid &&
            (thread->tid == stalled->tid || stalled->tid == MARKER_ANY_THREAD))
            sampled_ns = add_saturating(sampled_ns, sample->weight);
    }
    return sampled_ns >= stalled->total_ns / 4;
}

static void find_stalls(struct report_findings *findings, const struct profile *profile)
{
    AUTO_VEC VEC(struct stalled_thread) threads = {0};
    CLEANUP(id_map_free) struct id_map ids = {0};
    uint64_t start_ns = profile->tables.start_ns, end_ns = profile->tables.end_ns;
    struct stalled_thread worst = {0};
    vec_each (marker, &profile->log->markers) {
        if (!is_stall(marker))
            continue;
        uint32_t id = id_map_number(&ids, key_of_pair(marker->pid, marker->tid));
        if (id >= threads.count)
            vec_push(&threads, (struct stalled_thread){.pid = marker->pid, .tid = marker->tid});
        struct stalled_thread *thread = &threads.items[id];
        thread->count++;
        thread->total_ns = add_saturating(thread->total_ns, marker->end_ns - marker->start_ns);
        thread->longest_ns = MAX(thread->longest_ns, marker->end_ns - marker->start_ns);
        worst = thread->total_ns > worst.total_ns ? *thread : worst;
        start_ns = MIN(start_ns, marker->start_ns);
        end_ns = MAX(end_ns, marker->end_ns);
    }
    double share = percent_of(worst.total_ns, end_ns - start_ns);
    if (share >= MIN_STALL_PERCENT && worst.longest_ns >= MIN_LONGEST_STALL_MS * NS_PER_MS)
        vec_push(&findings->all, (struct report_finding){.kind = FINDING_STALL,
                                                         .step = has_samples_for(profile, &worst)
                                                                     ? STEP_REPORT_STALLS
                                                                     : STEP_RECORD_OFF_CPU,
                                                         .percent = MIN(share, 100.0),
                                                         .count = worst.count,
                                                         .longest_ns = worst.longest_ns});
}

// The rows of CPU time would blame the stalls on whatever else ran in them.
static void find_blocked_stalls(struct report_findings *findings, const struct profile *profile)
{
    uint64_t stalled_ns = 0;
    vec_each (marker, &profile->log->markers)
        if (is_stall(marker))
            stalled_ns = add_saturating(stalled_ns, marker->end_ns - marker->start_ns);
    double share = percent_of(subtract_saturating(stalled_ns, profile->total_weight), stalled_ns);
    if (share >= MIN_BLOCKED_STALL_PERCENT)
        vec_push(&findings->all, (struct report_finding){.kind = FINDING_BLOCKED_STALL,
                                                         .step = STEP_RECORD_OFF_CPU,
                                                         .percent = share});
}

static int largest_first(const void *left, const void *right)
{
    const struct report_finding *a = left, *b = right;
    int order = COMPARE(b->percent, a->percent);
    return order ? order : COMPARE(a->kind, b->kind);
}

static bool measures_time(const struct event_type *type)
{
    return event_is_cpu_time(type) || starts_with(type->name, WALL_CLOCK_EVENT) ||
           starts_with(type->name, "cycles");
}

void report_findings_init(struct report_findings *findings, const struct profile *profile)
{
    *findings = (struct report_findings){0};
    profile = profile->with_native ? profile->with_native : profile;
    if (profile->shown_type >= profile->log->types.count)
        return;
    const struct event_type *type = &profile->log->types.items[profile->shown_type];
    if (profile->sole_marker && text_equal(profile->sole_marker, STALL_MARKER) &&
        event_is_cpu_time(type))
        find_blocked_stalls(findings, profile);
    if (profile->is_filtered || !profile->has_runtime || !profile->sample_count ||
        !measures_time(type))
        return;
    if (profile->sample_count >= MIN_SAMPLES &&
        profile->tables.end_ns - profile->tables.start_ns >= MIN_RUN_MS * NS_PER_MS) {
        find_activities(findings, profile);
        find_deopts(findings, profile);
        find_megamorphic(findings, profile);
    }
    find_stalls(findings, profile);
    vec_sort(&findings->all, largest_first);
    findings->all.count = MIN(findings->all.count, (size_t)MAX_REPORT_FINDINGS);
}

void report_findings_free(struct report_findings *findings)
{
    vec_free(&findings->all);
    pool_free(&findings->strings);
}
