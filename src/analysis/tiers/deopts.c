#include "analysis/tiers/deopts.h"

#include "analysis/tiers/charge.h"
#include "base/sort.h"

struct extent {
    uint64_t from_ns, until_ns;
};

struct extents {
    VEC(struct extent) all;
    struct id_map ids; // by pid and tid
};

static void widen(struct extents *extents, uint64_t key, uint64_t time_ns)
{
    uint32_t id = id_map_number(&extents->ids, key);
    if (id == extents->all.count)
        vec_push(&extents->all, (struct extent){time_ns, time_ns});
    struct extent *extent = &extents->all.items[id];
    *extent = (struct extent){MIN(extent->from_ns, time_ns), MAX(extent->until_ns, time_ns)};
}

static bool is_within(const struct extents *extents, const struct deopt_event *event)
{
    uint32_t id = id_map_get(&extents->ids, key_of_pair(event->pid, event->tid));
    return id < extents->all.count && event->time_ns >= extents->all.items[id].from_ns &&
           event->time_ns <= extents->all.items[id].until_ns;
}

static void apply_filter(struct deopt_report *report)
{
    const struct sample_tables *tables = &report->profile->tables;
    struct extents extents = {0};
    vec_each (sample, &tables->samples) {
        const struct thread *thread = &tables->threads.items[sample->thread];
        widen(&extents, key_of_pair(thread->pid, thread->tid), sample->time_ns);
        widen(&extents, key_of_pair(thread->pid, MARKER_ANY_THREAD), sample->time_ns);
    }
    vec_keep_if(event, &report->events, is_within(&extents, event));
    vec_free(&extents.all);
    id_map_free(&extents.ids);
}

struct function function_of_deopt(const struct deopt_event *event)
{
    return (struct function){.name = event->function.name,
                             .signature = event->function.signature,
                             .file = event->function.file,
                             .line = event->function.line,
                             .column = event->function.column,
                             .library = JIT_LIBRARY,
                             .is_program = true};
}

static uint64_t hash_with(uint64_t seed, const char *text)
{
    return text ? hash_bytes(text, strlen(text), seed) : hash_pair(seed, 0);
}

static uint64_t function_key(const struct function *function)
{
    uint64_t key = hash_with(0, function->name);
    return function->signature ? hash_with(key, function->signature)
                               : hash_pair(hash_with(key, function->file),
                                           key_of_pair(function->line, function->column));
}

static uint64_t line_key(const struct deopt_event *event)
{
    struct function function = function_of_deopt(event);
    return hash_pair(hash_with(function_key(&function), event->file), event->line);
}

static void find_sites(struct deopt_report *report)
{
    CLEANUP(id_map_free) struct id_map sites = {0};
    vec_each (event, &report->events) {
        uint32_t id = id_map_number(&sites, hash_with(line_key(event), event->reason));
        if (id == report->sites.count)
            vec_push(&report->sites, (struct deopt_site){.first = event});
        report->sites.items[id].last = event;
        report->sites.items[id].count++;
    }
}

static void weigh_sites(struct deopt_report *report)
{
    const struct profile *profile = report->profile;
    AUTO_FREE struct amount *amounts = xcalloc(profile->functions.count + 1, sizeof *amounts);
    vec_each (sample, &profile->tables.samples)
        amount_add(&amounts[outermost_function(profile, charged_location(profile, sample->stack))],
                   sample);
    CLEANUP(id_map_free) struct id_map ids = {0};
    for (uint32_t id = 0; id < profile->functions.count; id++)
        if (amounts[id].count)
            *id_map_slot(&ids, function_key(&profile->functions.items[id])) = id;
    vec_each (site, &report->sites) {
        struct function function = function_of_deopt(site->first);
        uint32_t id = id_map_get(&ids, function_key(&function));
        site->amount = id == NO_ID ? (struct amount){0} : amounts[id];
    }
}

static int weightiest_first(const void *left, const void *right)
{
    const struct deopt_site *a = left, *b = right;
    int order = COMPARE(a->first->is_routine, b->first->is_routine);
    order = order ? order : COMPARE(b->amount.weight, a->amount.weight);
    order = order ? order : COMPARE(b->count, a->count);
    return order ? order : COMPARE(a->first, b->first);
}

void deopt_report_init(struct deopt_report *report, const struct profile *profile)
{
    *report = (struct deopt_report){.profile = profile};
    vec_each (marker, &profile->log->markers) {
        struct deopt_event event;
        if (deopt_from_marker(marker, &event))
            vec_push(&report->events, event);
    }
    if (!report->events.count)
        return;
    if (profile->is_filtered)
        apply_filter(report);
    vec_sort_by(&report->events, time_ns);
    find_sites(report);
    weigh_sites(report);
    vec_sort(&report->sites, weightiest_first);
}

void deopt_report_free(struct deopt_report *report)
{
    vec_free(&report->events);
    vec_free(&report->sites);
}
