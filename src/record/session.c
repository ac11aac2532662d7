#include "record/session.h"

#include "format/perf/changes.h"
#include "record/completer.h"
#include "record/live_files.h"
#include "unwind/unwinder.h"

#include <inttypes.h>

// The first flushes come sooner, so that symbols are read while a short command still runs.
enum { FIRST_FLUSH_MS = 50, FLUSH_MS = 500 };

struct session {
    struct event_log *log;
    const struct perf_layouts *layouts;
    struct warnings *warnings;
    struct recording_writer *writer;
    struct module_set *modules;
    struct space *space;
    struct unwinder *unwinder;
    struct completer *completer;
    struct live_files files;

    struct id_map threads_of_pid;
    VEC(struct code_source *) ended_sources; // to be closed once their code is stored
    u64_vec chain;
    uint64_t time_ns, next_flush_ns, flush_interval_ns;
    uint64_t written_lost, written_throttles, skipped_stacks;
};

static void add_clock_pair(struct session *session)
{
    struct clock_pair pair;
    if (!clock_pair_now(&pair))
        return;
    vec_push(&session->log->clocks.pairs, pair);
    recording_write_clock_pair(session->writer, pair);
}

struct session *session_create(const struct recorder_options *options, struct error *err)
{
    struct event_log *log = options->log;
    struct warnings *warnings = options->warnings;
    struct session *session = xmalloc(sizeof *session);
    struct module_search search = {.kernel_release = log->kernel_release, .is_live = true};
    *session = (struct session){.log = log,
                                .layouts = &options->sampler->layouts,
                                .warnings = warnings,
                                .writer = recording_writer_create(options->fd, options->path, log),
                                .modules = module_set_create(&search, warnings),
                                .files.companions = {.log = log, .warnings = warnings},
                                .flush_interval_ns = FIRST_FLUSH_MS * NS_PER_MS};
    session->space = space_create(session->modules, NULL, warnings);
    session->unwinder = unwinder_create(session->space, log->architecture);
    session->completer = completer_create(session->space, session->writer, err);
    add_clock_pair(session);
    if (session->completer && recording_flush(session->writer, false, err))
        return session;
    session_destroy(session);
    return NULL;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    completer_finish(session->completer);
    unwinder_destroy(session->unwinder);
    live_files_free(&session->files);
    space_destroy(session->space);
    module_set_destroy(session->modules);
    recording_writer_destroy(session->writer);
    id_map_free(&session->threads_of_pid);
    vec_free(&session->ended_sources);
    vec_free(&session->chain);
    free(session);
}

static void take_what_files_said(struct session *session)
{
    struct event_log *log = session->log;
    space_add_all_code(session->space, log);
    recording_write_markers(session->writer, log->markers.items, log->markers.count);
    log->markers.count = 0;
}

void session_begin_round(struct session *session)
{
    live_files_read(&session->files);
    take_what_files_said(session);
}

static void end_process(struct session *session, uint32_t pid)
{
    live_files_finish(&session->files, pid);
    take_what_files_said(session);
    completer_end_process(session->completer, space_process(session->space, pid, UINT64_MAX));
    vec_each (source, &session->log->code)
        if ((*source)->pid == pid)
            vec_push(&session->ended_sources, *source);
}

// A process ends with its last thread, which need not be its first.
static void follow_life(struct session *session, const struct space_event *change)
{
    uint32_t *threads = id_map_slot(&session->threads_of_pid, change->pid);
    if (*threads == NO_ID)
        *threads = 1;
    bool ends = change->change == SPACE_EXEC || (change->change == SPACE_EXIT && *threads <= 1);
    if (change->change == SPACE_FORK && change->pid == change->parent.pid)
        ++*threads;
    else if (change->change == SPACE_EXIT && !ends)
        --*threads;
    else if (change->change == SPACE_FORK || ends)
        *threads = 1;
    if (ends)
        end_process(session, change->pid);
}

void session_apply(struct session *session, const struct space_event *change)
{
    follow_life(session, change);
    recording_write_change(session->writer, change);
    const struct mapping *mapping = space_apply(session->space, change);
    if (mapping && mapping->module && !companion_classify(mapping->path).kind)
        module_hold(mapping->module, change->pid, mapping->start, mapping->start + mapping->size);
    const struct process *process = space_process(session->space, change->pid, change->time_ns);
    if (live_files_note(&session->files, change, process_start_ns(process)))
        session_begin_round(session);
}

// The copy of the stack was dropped, so only the kernel's own chain is left.
static struct words mark_as_skipped(struct session *session, struct words chain)
{
    session->skipped_stacks++;
    session->chain.count = 0;
    for (uint32_t i = 0; i < chain.count; i++)
        vec_push(&session->chain, word_at(chain, i));
    for (int i = 0; i < WALK_SKIPPED; i++)
        vec_push(&session->chain, CHAIN_WALK_END);
    return words_over(session->chain.items, session->chain.count);
}

static void take_sample(struct session *session, struct sample_event sample)
{
    const struct process *process = space_process(session->space, sample.pid, sample.time_ns);
    if (sample.stack)
        sample.chain = unwinder_walk(session->unwinder, process, &sample);
    else if (sample.register_abi)
        sample.chain = mark_as_skipped(session, sample.chain);
    recording_write_sample(session->writer, &sample);
    completer_note(session->completer, process, &sample);
}

void session_take(struct session *session, const struct perf_record *record)
{
    struct event_log *log = session->log;
    struct sample_event sample;
    if (record->type != PERF_RECORD_SAMPLE)
        perf_decode_change(session->layouts, record, session->time_ns, log);
    else if (perf_decode_sample(session->layouts, record, NULL, &sample))
        take_sample(session, sample);
    if (log->changes.count) {
        struct space_event change = log->changes.items[--log->changes.count];
        session_apply(session, &change);
    }
}

static void close_ended_sources(struct session *session)
{
    vec_each (source, &session->ended_sources)
        if ((*source)->ops->close_file)
            (*source)->ops->close_file(*source);
    session->ended_sources.count = 0;
}

static void store(struct session *session, uint64_t code_known_ns)
{
    struct event_log *log = session->log;
    recording_write_losses(session->writer, session->time_ns,
                           log->lost_samples - session->written_lost,
                           log->throttles - session->written_throttles);
    session->written_lost = log->lost_samples;
    session->written_throttles = log->throttles;
    completer_store(session->completer, code_known_ns);
    close_ended_sources(session);
}

bool session_end_round(struct session *session, uint64_t time_ns, struct error *err)
{
    session->time_ns = time_ns;
    if (time_ns < session->next_flush_ns)
        return true;
    session->next_flush_ns = time_ns + session->flush_interval_ns;
    session->flush_interval_ns = MIN(2 * session->flush_interval_ns, FLUSH_MS * NS_PER_MS);
    add_clock_pair(session);
    store(session, time_ns);
    return recording_flush(session->writer, true, err);
}

bool session_finish(struct session *session, uint64_t time_ns, uint64_t lost_in_all,
                    struct error *err)
{
    session->time_ns = time_ns;
    add_clock_pair(session);
    live_files_finish(&session->files, EVERY_PID);
    take_what_files_said(session);
    session->log->lost_samples = MAX(session->log->lost_samples, lost_in_all);
    store(session, ALL_CODE_KNOWN);
    completer_finish(session->completer);
    session->completer = NULL;
    if (session->skipped_stacks)
        warn_of(session->warnings,
                "unwinding fell behind, so %" PRIu64
                " samples have only their frame-pointer chains; "
                "a lower rate (-F) or a smaller --stack-size avoids that",
                session->skipped_stacks);
    return recording_finish(session->writer, err);
}
