#include "profile/filter/filter.h"

#include "base/map.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"
#include "profile/profile.h"

#include <inttypes.h>

// "cycles" also stands for "cycles:u".
static uint32_t find_type(const struct profile *profile, const char *wanted)
{
    uint32_t found = NO_ID;
    for (uint32_t type = 0; type < profile->log->types.count; type++) {
        const char *rest = after_prefix(profile->log->types.items[type].name, wanted);
        if (rest && !*rest)
            return type;
        if (rest && (*rest == ':' || *rest == '/') && found == NO_ID)
            found = type;
    }
    return found;
}

static bool refuse_event(const struct profile *profile, const char *wanted, struct error *err)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    vec_each (type, &profile->log->types)
        buffer_format(&names, "%s%s", names.count ? ", " : "", type->name);
    return fail(err, ERR_ABSENT, "%s: has no event '%s'; its events are: %s",
                profile->replay.source->name, wanted, buffer_text(&names));
}

static bool choose_event(struct profile *profile, const struct filter *filter, struct error *err)
{
    const char *wanted = filter->event;
    size_t type_count = profile->log->types.count;
    u64_vec *counts = &profile->samples_of_type;
    for (size_t type = 0; type < type_count; type++)
        vec_push(counts, 0);
    vec_each (sample, &profile->tables.samples)
        counts->items[sample->type] += sample->count;

    profile->shown_type = type_count ? 0 : NO_ID;
    if (wanted && text_equal(wanted, "all")) {
        profile->shown_type = NO_ID;
    } else if (wanted) {
        profile->shown_type = find_type(profile, wanted);
        if (profile->shown_type == NO_ID)
            return refuse_event(profile, wanted, err);
    } else {
        for (size_t type = type_count; type--;)
            if (counts->items[type])
                profile->shown_type = (uint32_t)type;
    }
    if (!wanted && filter->keeps_other_events)
        return true;
    if (type_count > 1 && profile->shown_type != NO_ID) {
        vec_keep_if(sample, &profile->tables.samples, sample->type == profile->shown_type);
    } else if (type_count > 1) {
        // The periods of different events do not add up, so each sample counts as one.
        vec_each (sample, &profile->tables.samples)
            sample->weight = sample->count;
    }
    return true;
}

// A thread's name may hold a comma, and so span several items.
static bool is_listed(const char *list, uint32_t id, const char *name)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (const char *item; (item = strsep(&rest, ","));) {
        uint64_t number;
        const char *after = name ? after_prefix(list + (item - copy), name) : NULL;
        if ((parse_decimal(item, &number) && number == id) || (after && (!*after || *after == ',')))
            return true;
    }
    return false;
}

enum { MAX_LISTED_TASKS = 8 };

// Appends the busiest of the threads for which `is_offered` holds, or of their processes.
static void list_tasks(const struct profile *profile, const bool *is_offered, bool as_processes,
                       struct buffer *ret)
{
    CLEANUP(id_map_free) struct id_map numbers = {0};
    AUTO_VEC VEC(struct sort_entry) tasks = {0}; // the keys count down, to put the busiest first
    vec_each (sample, &profile->tables.samples) {
        const struct thread *thread = &profile->tables.threads.items[sample->thread];
        if (!is_offered[sample->thread])
            continue;
        uint32_t number = id_map_number(
            &numbers, as_processes ? thread->pid : hash_pair(thread->tid, (uintptr_t)thread->name));
        while (number >= tasks.count)
            vec_push(&tasks, (struct sort_entry){UINT64_MAX});
        tasks.items[number].key = subtract_saturating(tasks.items[number].key, sample->weight);
        tasks.items[number].id = sample->thread;
    }
    sort_by_key(tasks.items, tasks.count);
    for (size_t i = 0; i < MIN(tasks.count, MAX_LISTED_TASKS); i++) {
        const struct thread *thread = &profile->tables.threads.items[tasks.items[i].id];
        buffer_format(ret, "%s%" PRId32 " (%.64s)", i ? ", " : "",
                      (int32_t)(as_processes ? thread->pid : thread->tid),
                      as_processes ? thread->process_name : thread->name);
    }
    if (tasks.count > MAX_LISTED_TASKS)
        buffer_format(ret, " and %zu more", tasks.count - MAX_LISTED_TASKS);
}

#define MAIN_THREAD "main"

// A process's main thread is its first, unless its runtime calls another so.
static bool *find_main_threads(const struct profile *profile)
{
    CLEANUP(id_map_free) struct id_map named = {0};
    vec_each (thread, &profile->tables.threads)
        if (text_equal(thread->name, MAIN_THREAD))
            *id_map_slot(&named, (uintptr_t)thread->process) = thread->tid;
    bool *is_main = xcalloc(profile->tables.threads.count, sizeof *is_main);
    for (size_t i = 0; i < profile->tables.threads.count; i++) {
        const struct thread *thread = &profile->tables.threads.items[i];
        uint32_t tid = id_map_get(&named, (uintptr_t)thread->process);
        is_main[i] = thread->tid == (tid == NO_ID ? thread->pid : tid);
    }
    return is_main;
}

// Takes out of `is_chosen` the threads that are not in `list`. If that leaves no sample, says what
// the list could have held.
static void narrow_tasks(const struct profile *profile, const char *list, bool is_of_processes,
                         bool *is_chosen)
{
    size_t count = profile->tables.threads.count;
    AUTO_FREE bool *was_chosen = xcalloc(count, sizeof *was_chosen);
    AUTO_FREE bool *is_main = find_main_threads(profile);
    for (size_t i = 0; i < count; i++) {
        const struct thread *thread = &profile->tables.threads.items[i];
        was_chosen[i] = is_chosen[i];
        is_chosen[i] &= is_of_processes
                            ? is_listed(list, thread->pid, NULL)
                            : is_listed(list, thread->tid, thread->name) ||
                                  (is_main[i] && is_listed(list, thread->tid, MAIN_THREAD));
    }
    vec_each (sample, &profile->tables.samples)
        if (is_chosen[sample->thread])
            return;
    CLEANUP(buffer_free) struct buffer tasks = {0};
    list_tasks(profile, was_chosen, is_of_processes, &tasks);
    const struct source *source = profile->replay.source;
    if (tasks.count)
        warn_of(source->warnings, "%s: no sample is of --%s %s; choose from: %s", source->name,
                is_of_processes ? "pid" : "thread", list, buffer_text(&tasks));
}

// "pool-1-thread-1" is also what is left of "pool-1-thread-10".
static void warn_of_cut_names(const struct profile *profile, const char *list)
{
    enum { KEPT_BYTES = 15 };
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    for (const char *item; (item = strsep(&rest, ","));) {
        size_t count = 0;
        vec_each (thread, &profile->tables.threads)
            count += strlen(thread->name) == KEPT_BYTES && starts_with(item, thread->name);
        // A runtime has told the whole name.
        bool is_whole = strlen(item) > KEPT_BYTES &&
                        vec_find(thread, &profile->tables.threads, text_equal(thread->name, item));
        if (!is_whole && count > (strlen(item) == KEPT_BYTES))
            warn_of(profile->replay.source->warnings,
                    "--thread %s: Linux keeps only %d bytes of a thread's name, which %zu may have "
                    "been cut to; choose by the ids that `--by thread` shows",
                    item, KEPT_BYTES, count);
    }
}

static bool choose_threads(struct profile *profile, const struct filter *filter, struct error *err)
{
    if (filter->pids && filter->pids[strspn(filter->pids, "0123456789,")])
        return fail(err, ERR_USAGE, "--pid takes numbers separated by commas, not '%s'",
                    filter->pids);
    size_t count = profile->tables.threads.count;
    AUTO_FREE bool *is_chosen = xcalloc(count, sizeof *is_chosen);
    memset(is_chosen, true, count * sizeof *is_chosen);
    if (filter->pids)
        narrow_tasks(profile, filter->pids, true, is_chosen);
    if (filter->threads) {
        warn_of_cut_names(profile, filter->threads);
        narrow_tasks(profile, filter->threads, false, is_chosen);
    }
    vec_keep_if(sample, &profile->tables.samples, is_chosen[sample->thread]);
    return true;
}

static bool parse_time(const struct sample_tables *tables, char *text, uint64_t *ret_ns)
{
    if (!*text)
        return true;
    uint64_t value, length_ns = tables->end_ns - tables->start_ns + 1;
    bool is_percentage = ends_with(text, "%");
    if (is_percentage)
        text[strlen(text) - 1] = '\0';
    if (!parse_duration(text, &value))
        return false;
    if (is_percentage)
        value = (uint64_t)((double)length_ns * MIN((double)value / 100e9, 1.0));
    // A time past the end is one of the clock's own, as perf prints them.
    bool is_absolute = value > length_ns && add_saturating(value, length_ns) >= tables->start_ns;
    *ret_ns = is_absolute ? value : add_saturating(tables->start_ns, value);
    return true;
}

static bool choose_time(struct profile *profile, const char *text, struct error *err)
{
    if (!profile->log->has_times)
        return fail(err, ERR_UNSUPPORTED, "%s: its samples have no times, so --time cannot be used",
                    profile->replay.source->name);
    AUTO_FREE char *copy = xstrdup(text);
    char *to = copy, *from = strsep(&to, ",");
    uint64_t from_ns = 0, to_ns = UINT64_MAX;
    if (!to || !parse_time(&profile->tables, from, &from_ns) ||
        !parse_time(&profile->tables, to, &to_ns))
        return fail(err, ERR_USAGE,
                    "--time takes FROM,TO such as 1.5,3 or 500ms, or 50%%,100%%, not '%s'", text);
    if (from_ns > to_ns)
        return fail(err, ERR_USAGE, "--time takes FROM,TO, but '%s' ends before it begins", text);
    const struct sample_tables *tables = &profile->tables;
    if (tables->samples.count && (from_ns > tables->end_ns || to_ns <= tables->start_ns))
        warn_of(profile->replay.source->warnings,
                "%s: --time %s lies outside the samples, which span %.3f s",
                profile->replay.source->name, text,
                (double)(tables->end_ns - tables->start_ns) / NS_PER_SECOND);
    vec_keep_if(sample, &profile->tables.samples,
                sample->time_ns >= from_ns && sample->time_ns < to_ns);
    return true;
}

struct time_span {
    uint64_t task; // its pid and tid
    uint64_t from_ns, to_ns;
};

typedef VEC(struct time_span) span_vec; // by thread and start; each reaches as far as any before it

static bool is_in_thread_span(const span_vec *marked, uint64_t task, uint64_t time_ns)
{
    const struct time_span *spans = marked->items;
    size_t before = count_before(i, marked->count,
                                 spans[i].task < task ||
                                     (spans[i].task == task && spans[i].from_ns <= time_ns));
    return before && spans[before - 1].task == task && time_ns < spans[before - 1].to_ns;
}

static bool is_marked(const span_vec *marked, const struct thread *thread, uint64_t time_ns)
{
    return is_in_thread_span(marked, key_of_pair(thread->pid, thread->tid), time_ns) ||
           is_in_thread_span(marked, key_of_pair(thread->pid, MARKER_ANY_THREAD), time_ns);
}

static bool choose_marker(struct profile *profile, const char *name, struct error *err)
{
    AUTO_VEC span_vec marked = {0};
    vec_each (marker, &profile->log->markers)
        if (!marker->is_instant && text_equal(marker->name, name))
            vec_push(&marked, (struct time_span){key_of_pair(marker->pid, marker->tid),
                                                 marker->start_ns, marker->end_ns});
    if (!marked.count)
        return fail(err, ERR_ABSENT, "%s: has no span named '%s'; `jitsight markers` lists them",
                    profile->replay.source->name, name);
    vec_sort_by(&marked, from_ns);
    vec_sort_by(&marked, task);
    for (struct time_span *span = marked.items + 1; span <= &vec_last(&marked); span++)
        if (span[-1].task == span->task)
            span->to_ns = MAX(span->to_ns, span[-1].to_ns);
    vec_keep_if(
        sample, &profile->tables.samples,
        is_marked(&marked, &profile->tables.threads.items[sample->thread], sample->time_ns));
    return true;
}

static bool parse_activities(const char *text, activity_set *ret, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        enum activity activity = 0;
        while (activity < ACTIVITY_COUNT && strcasecmp(name, activity_name(activity)) != 0)
            activity++;
        if (activity == ACTIVITY_COUNT)
            return fail(err, ERR_USAGE,
                        "--activity has no '%s'; the activities are program, runtime, gc, "
                        "compiler, loading, native, kernel and blocked",
                        name);
        *ret |= 1u << activity;
    }
    return true;
}

bool filter_by_activity(struct profile *profile, const struct filter *filter, struct error *err)
{
    if (!filter->activities)
        return true;
    activity_set chosen = 0;
    if (!parse_activities(filter->activities, &chosen, err))
        return false;
    bool had_samples = profile->tables.samples.count;
    vec_keep_if(sample, &profile->tables.samples, chosen >> sample->activity & 1);
    if (had_samples && !profile->tables.samples.count)
        warn_of(profile->replay.source->warnings,
                "%s: no sample is of --activity %s; `jitsight report --by activity` lists them",
                profile->replay.source->name, filter->activities);
    return true;
}

bool filter_samples(struct profile *profile, const struct filter *filter, struct error *err)
{
    bool has_others =
        filter->pids || filter->threads || filter->time || filter->focus || filter->activities;
    profile->is_filtered = has_others || filter->marker;
    profile->sole_marker = has_others ? NULL : filter->marker;
    return choose_event(profile, filter, err) &&
           (!(filter->pids || filter->threads) || choose_threads(profile, filter, err)) &&
           (!filter->time || choose_time(profile, filter->time, err)) &&
           (!filter->marker || choose_marker(profile, filter->marker, err));
}
