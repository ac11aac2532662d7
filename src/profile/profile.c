#include "profile/profile.h"

#include "profile/activities.h"
#include "profile/filter/program_frames.h"
#include "profile/gather.h"
#include "profile/symbolize.h"
#include "profile/waiters.h"
#include "profile/warm_up.h"

#include <inttypes.h>

static bool fill(struct profile *profile, const struct profile_options *options, struct error *err)
{
    const struct filter *filter = &options->filter;
    if (profile->log->types.count > 1 << SAMPLE_TYPE_BITS)
        return fail(err, ERR_UNSUPPORTED, "%s: has %zu events, and at most %d can be read",
                    profile->replay.source->name, profile->log->types.count, 1 << SAMPLE_TYPE_BITS);
    gather_samples(&profile->replay, options->keeps_times || filter->time || filter->marker,
                   options->needs_branches, &profile->tables);
    if (!filter_samples(profile, filter, err))
        return false;
    symbolize(profile, options);
    warm_up_stop(profile->replay.warm_up);
    profile->replay.warm_up = NULL;
    decide_activities(profile);
    end_stacks_at_waiters(profile);
    if (!filter_by_function(profile, filter, err) || !filter_by_activity(profile, filter, err))
        return false;
    vec_each (sample, &profile->tables.samples) {
        profile->sample_count += sample->count;
        profile->total_weight = add_saturating(profile->total_weight, sample->weight);
    }
    if (filter->hides_native)
        keep_program_frames(profile);
    return true;
}

struct profile *profile_load(const struct profile_options *options, struct warnings *warnings,
                             struct error *err)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    if (replay_open(&profile->replay, &options->input, warnings, err)) {
        profile->log = &profile->replay.source->log;
        if (fill(profile, options, err))
            return profile;
    }
    profile_destroy(profile);
    return NULL;
}

void sample_tables_free(struct sample_tables *tables)
{
    vec_free(&tables->samples);
    vec_free(&tables->stacks);
    vec_free(&tables->stack_locations);
    vec_free(&tables->locations);
    vec_free(&tables->threads);
}

uint32_t *first_stacks_by_callers(const struct sample_tables *tables)
{
    const struct stack *stacks = tables->stacks.items;
    uint32_t *firsts = xcalloc(tables->stacks.count, sizeof *firsts);
    for (uint32_t id = 1; id < tables->stacks.count; id++)
        firsts[id] = have_same_callers(&stacks[id], &stacks[id - 1]) ? firsts[id - 1] : id;
    return firsts;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    if (profile->with_native) { // It shares all else.
        vec_free(&profile->with_native->tables.samples);
        vec_free(&profile->with_native->tables.stacks);
        free(profile->with_native);
    }
    sample_tables_free(&profile->tables);
    vec_free(&profile->frames);
    vec_free(&profile->functions);
    vec_free(&profile->samples_of_type);
    pool_free(&profile->strings);
    replay_close(&profile->replay);
    free(profile);
}

struct thread thread_at(const struct space *space, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    const struct process *process = space_process(space, pid, time_ns);
    const char *name = space_thread_name_at(space, process, tid, time_ns).text;
    const char *process_name = space_thread_name(space, process, pid);
    if (!process_name)
        process_name = space_thread_name(space, process, tid);
    if (!process_name)
        process_name = UNKNOWN_NAME;
    return (struct thread){.pid = pid,
                           .tid = tid,
                           .process = process,
                           .name = name ? name : process_name,
                           .process_name = process_name};
}

struct thread thread_of_marker(const struct profile *profile, const struct marker_event *marker)
{
    return thread_at(profile->replay.space, marker->pid,
                     marker->tid == MARKER_ANY_THREAD ? marker->pid : marker->tid,
                     marker->start_ns + (marker->end_ns - marker->start_ns) / 2);
}

const char *function_source(const struct function *function, struct buffer *text)
{
    text->count = 0;
    if (!function->file || (function->signature && !function->symbol))
        return function->signature;
    buffer_append(text, function->file);
    if (function->line)
        buffer_format(text, ":%" PRIu32, function->line);
    if (function->shares_line)
        buffer_format(text, ":%" PRIu32, function->column);
    return buffer_text(text);
}
