#include "store/session.h"

#include "binary/stored/symbols.h"
#include "format/perf/changes.h"
#include "live/carry_over.h"
#include "live/dump_holes.h"
#include "live/dump_tail.h"
#include "live/followed_files.h"
#include "sampler/off_cpu.h"
#include "store/completer.h"
#include "store/rotation.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

// The first flushes come sooner, so that symbols are read while a short command still runs.
enum { FIRST_FLUSH_MS = 50, FLUSH_MS = 500, KEPT_CLOCK_PAIRS = 1024 };

// The kernel samples a process for a moment after it has told of its end.
enum { AFTER_END_MS = 100 };

typedef VEC(struct code_source *) source_vec;

// Not a pointer, since a rotation builds the space anew.
struct ended_process {
    uint32_t pid;
    uint64_t start_ns, end_ns;
};

struct session {
    struct event_log *log;
    const struct perf_layouts *layouts;
    struct warnings *warnings;
    struct module_set *modules;
    struct followed_files files;
    struct process_table table;
    struct off_cpu *off_cpu; // or NULL

    // Made anew for each file.
    struct recording_writer *writer;
    struct space *space;
    struct unwinder *unwinder;
    struct completer *completer;
    source_vec tails; // what runtimes had not flushed when the file ended

    struct rotation *rotation; // or NULL
    change_vec changes;        // that built the space, if there is a rotation
    uint64_t next_file_ns;

    VEC(struct ended_process) ended; // and not yet forgotten
    source_vec closed_sources;       // which the space may still point to
    bool has_unread_files;
    u64_vec chain;
    uint64_t time_ns, next_flush_ns, flush_interval_ns;
    uint64_t written_lost, written_throttles, skipped_stacks;
    size_t standing_notes; // the log's first, which go into every file
};

static void add_clock_pair(struct session *session)
{
    struct clocks *clocks = &session->log->clocks;
    struct clock_pair pair;
    if (!clock_pair_now(&pair))
        return;
    // Only recent times are converted from here on.
    if (clocks->pairs.count == 2 * KEPT_CLOCK_PAIRS) {
        memcpy(clocks->pairs.items, clocks->pairs.items + KEPT_CLOCK_PAIRS,
               KEPT_CLOCK_PAIRS * sizeof pair);
        clocks->pairs.count = KEPT_CLOCK_PAIRS;
    }
    vec_push(&clocks->pairs, pair);
    recording_write_clock_pair(session->writer, pair);
}

static bool begin_file(struct session *session, int fd, const char *path, struct error *err)
{
    session->writer = recording_writer_create(fd, path, session->log);
    session->space = space_create(session->modules, NULL, session->warnings);
    session->unwinder = unwinder_create(session->space, session->log->architecture);
    session->completer = completer_create(session->space, session->writer, err);
    add_clock_pair(session);
    vec_each (note, &session->log->notes)
        recording_write_note(session->writer, *note);
    return session->completer && recording_flush(session->writer, false, err);
}

static void destroy_sources(source_vec *sources)
{
    vec_each (source, sources)
        code_source_destroy(*source);
    vec_free(sources);
}

static void drop_file(struct session *session)
{
    completer_finish(session->completer);
    unwinder_destroy(session->unwinder);
    space_destroy(session->space);
    recording_writer_destroy(session->writer);
    destroy_sources(&session->tails);
    destroy_sources(&session->closed_sources);
    session->completer = NULL;
    session->unwinder = NULL;
    session->space = NULL;
    session->writer = NULL;
}

static void write_sample(void *context, const struct sample_event *sample)
{
    struct session *session = context;
    recording_write_sample(session->writer, sample);
    completer_note(session->completer, space_process(session->space, sample->pid, sample->time_ns),
                   sample);
}

struct session *session_create(const struct recorder_options *options, struct error *err)
{
    struct session *session = xmalloc(sizeof *session);
    struct event_log *log = options->log;
    struct module_search search = {.kernel_release = log->kernel_release, .is_live = true};
    *session = (struct session){.log = log,
                                .layouts = &options->sampler->layouts,
                                .warnings = options->warnings,
                                .modules = module_set_create(&search, options->warnings),
                                .files.own = options->own_files,
                                .files.jit_files = {.log = log, .warnings = options->warnings},
                                .rotation = options->rotation,
                                .standing_notes = log->notes.count,
                                .flush_interval_ns = FIRST_FLUSH_MS * NS_PER_MS};
    if (options->sampler->off_cpu_period_ns)
        session->off_cpu = off_cpu_create(options->sampler->off_cpu_period_ns,
                                          (struct sample_sink){write_sample, session});
    if (begin_file(session, options->fd, options->path, err))
        return session;
    session_destroy(session);
    return NULL;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    drop_file(session);
    followed_files_free(&session->files);
    module_set_destroy(session->modules);
    off_cpu_destroy(session->off_cpu);
    process_table_free(&session->table);
    vec_free(&session->changes);
    vec_free(&session->ended);
    vec_free(&session->chain);
    free(session);
}

struct space *session_space(struct session *session)
{
    return session->space;
}

static void take_what_files_said(struct session *session)
{
    struct event_log *log = session->log;
    space_add_all_code(session->space, log);
    recording_write_markers(session->writer, log->markers.items, log->markers.count);
    log->markers.count = 0;
    for (size_t i = session->standing_notes; i < log->notes.count; i++)
        recording_write_note(session->writer, log->notes.items[i]);
    log->notes.count = session->standing_notes;
}

void session_begin_round(struct session *session)
{
    session->has_unread_files = false;
    followed_files_read(&session->files);
    take_what_files_said(session);
}

static void end_process(struct session *session, uint32_t pid, uint64_t time_ns)
{
    followed_files_finish(&session->files, pid);
    take_what_files_said(session);
    const struct process *process = space_process(session->space, pid, UINT64_MAX);
    completer_end_process(session->completer, process);
    vec_push(&session->ended, (struct ended_process){pid, process_start_ns(process), time_ns});
}

void session_apply(struct session *session, const struct space_event *change)
{
    if (process_table_note(&session->table, change))
        end_process(session, change->pid, change->time_ns);
    if (session->off_cpu && change->change == SPACE_EXIT)
        off_cpu_forget(session->off_cpu, change->tid, true);
    if (session->rotation)
        vec_push(&session->changes, *change);
    recording_write_change(session->writer, change);
    const struct mapping *mapping = space_apply(session->space, change);
    if (mapping && mapping->module && !jit_file_classify(mapping->path).kind)
        module_hold(mapping->module, change->pid, mapping->start, mapping->start + mapping->size);
    const struct process *process = space_process(session->space, change->pid, change->time_ns);
    session->has_unread_files |=
        followed_files_note(&session->files, change, process_start_ns(process));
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

void session_take_sample(struct session *session, struct sample_event sample)
{
    if (session->has_unread_files)
        session_begin_round(session);
    const struct process *process = space_process(session->space, sample.pid, sample.time_ns);
    if (sample.stack)
        sample.chain = unwinder_walk(session->unwinder, process, &sample);
    else if (sample.register_abi)
        sample.chain = mark_as_skipped(session, sample.chain);
    if (session->off_cpu && sample.type >= session->log->types.count) {
        off_cpu_stack(session->off_cpu, &sample, sample.mode == MODE_USER);
        return;
    }
    if (session->off_cpu && sample.mode == MODE_USER)
        off_cpu_forget(session->off_cpu, sample.tid, false);
    write_sample(session, &sample);
}

void session_take(struct session *session, const struct perf_record *record)
{
    struct event_log *log = session->log;
    struct sample_event sample;
    struct thread_switch thread_switch;
    if (session->off_cpu && thread_switch_decode(record, &thread_switch))
        off_cpu_switch(session->off_cpu, thread_switch);
    else if (record->type != PERF_RECORD_SAMPLE)
        perf_decode_change(session->layouts, record, session->time_ns, log);
    else if (perf_decode_sample(session->layouts, record, NULL, &sample))
        session_take_sample(session, sample);
    if (log->changes.count) {
        struct space_event change = log->changes.items[--log->changes.count];
        session_apply(session, &change);
    }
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
}

static bool is_running(uint32_t pid)
{
    return pid && pid <= INT32_MAX && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

// True also if there is nothing left to forget.
static bool forget_process(struct session *session, const struct ended_process *ended)
{
    const struct process *process = space_process(session->space, ended->pid, ended->start_ns);
    if (process_pid(process) != ended->pid || process_start_ns(process) != ended->start_ns)
        return true;
    if (process_lives_at(process, UINT64_MAX - 1)) {
        // Where records were lost, the count of its threads may be wrong.
        if (is_running(ended->pid))
            return false;
        followed_files_finish(&session->files, ended->pid);
        take_what_files_said(session);
    }
    return space_forget(session->space, process);
}

static void close_forgotten_sources(struct session *session)
{
    struct event_log *log = session->log;
    size_t kept = 0;
    vec_each (each, &log->code) {
        struct code_source *source = *each;
        if (process_is_forgotten(
                space_process(session->space, source->pid, source->process_time_ns))) {
            source->ops->close_file(source);
            vec_push(&session->closed_sources, source);
        } else {
            log->code.items[kept++] = source;
        }
    }
    log->code.count = kept;
}

// Their samples must have been stored.
static void forget_processes(struct session *session, uint64_t ended_before_ns)
{
    // A forked child holds on to its parent, so one round may free others for the next.
    for (size_t before = SIZE_MAX; session->ended.count < before;) {
        before = session->ended.count;
        size_t kept = 0;
        vec_each (ended, &session->ended)
            if (ended->end_ns > ended_before_ns || !forget_process(session, ended))
                session->ended.items[kept++] = *ended;
        session->ended.count = kept;
    }
    close_forgotten_sources(session);
    followed_files_remove_forgotten(&session->files, session->space);
}

static void release_binaries(struct session *session, bool is_file_new)
{
    struct id_map mapped = {0};
    module_vec obsolete = {0};
    space_list_modules(session->space, &mapped);
    module_set_take_obsolete(session->modules, &mapped, is_file_new, &obsolete);
    vec_each (module, &obsolete)
        completer_retire(session->completer, *module);
    vec_free(&obsolete);
    id_map_free(&mapped);
}

static bool has_living_writer(const struct session *session, const struct code_source *source)
{
    return process_table_has_process(&session->table, source->pid) &&
           process_lives_at(space_process(session->space, source->pid, source->process_time_ns),
                            UINT64_MAX - 1);
}

static void open_tails(struct session *session)
{
    struct event_log *log = session->log;
    vec_each (source, &log->code) {
        struct code_source *tail =
            has_living_writer(session, *source) &&
                    !is_own_file(&session->files.own, (*source)->path)
                ? dump_open_unflushed(*source, session->space, &log->clocks, session->warnings)
                : NULL;
        if (tail)
            vec_push(&session->tails, tail);
    }
}

static bool finish_file(struct session *session, struct error *err)
{
    if (session->off_cpu)
        off_cpu_advance(session->off_cpu, session->time_ns, true);
    open_tails(session);
    vec_each (tail, &session->tails)
        space_add_code(session->space, *tail);
    store(session, ALL_CODE_KNOWN);
    completer_finish(session->completer);
    session->completer = NULL;
    return recording_finish(session->writer, err);
}

static bool rotate(struct session *session, struct error *err)
{
    struct rotation *rotation = session->rotation;
    session_begin_round(session);
    store(session, session->time_ns);
    forget_processes(session, UINT64_MAX);
    carry_over(session->space, &session->table, &session->changes);
    if (!finish_file(session, err))
        return false;
    drop_file(session);
    // The sources' events are now what was carried over.
    vec_each (source, &session->log->code)
        dump_cut_dead_code(*source, false, &session->files.own);
    process_table_forget_the_dead(&session->table);
    stored_symbols_begin_anew(session->modules);
    malloc_trim(0);
    if (!rotation_next(rotation, err) || !begin_file(session, rotation->fd, rotation->path, err))
        return false;
    vec_each (change, &session->changes) {
        recording_write_change(session->writer, change);
        space_apply(session->space, change);
    }
    space_add_all_code(session->space, session->log);
    release_binaries(session, true);
    return true;
}

static bool is_file_due(struct session *session)
{
    if (!session->rotation || !session->time_ns || session->time_ns < session->next_file_ns)
        return false;
    bool has_begun = session->next_file_ns;
    uint64_t interval_ns = session->rotation->interval_ns;
    uint64_t planned_ns = add_saturating(session->next_file_ns, interval_ns);
    session->next_file_ns = has_begun && planned_ns > session->time_ns
                                ? planned_ns
                                : add_saturating(session->time_ns, interval_ns);
    return has_begun;
}

static bool end_round(struct session *session, uint64_t time_ns, struct error *err)
{
    session->time_ns = time_ns;
    if (session->off_cpu)
        off_cpu_advance(session->off_cpu, time_ns, false);
    if (is_file_due(session))
        return rotate(session, err);
    if (time_ns < session->next_flush_ns)
        return true;
    session->next_flush_ns = time_ns + session->flush_interval_ns;
    session->flush_interval_ns = MIN(2 * session->flush_interval_ns, FLUSH_MS * NS_PER_MS);
    add_clock_pair(session);
    store(session, time_ns);
    forget_processes(session, subtract_saturating(time_ns, AFTER_END_MS * NS_PER_MS));
    release_binaries(session, false);
    return recording_flush(session->writer, true, err);
}

bool session_end_round(struct session *session, uint64_t time_ns, struct error *err)
{
    bool ok = end_round(session, time_ns, err);
    if (!ok)
        own_files_end(&session->files.own);
    return ok;
}

static bool has_running_writer(struct session *session)
{
    vec_each (source, &session->log->code)
        if (process_table_has_process(&session->table, (*source)->pid) &&
            is_running((*source)->pid))
            return true;
    return false;
}

bool session_finish(struct session *session, uint64_t time_ns, uint64_t lost_in_all,
                    struct error *err)
{
    session->time_ns = time_ns;
    add_clock_pair(session);
    // The files of a process that runs on may well end inside a record, which is no fault.
    if (has_running_writer(session))
        followed_files_read(&session->files);
    else
        followed_files_finish(&session->files, EVERY_PID);
    take_what_files_said(session);
    session->log->lost_samples = MAX(session->log->lost_samples, lost_in_all);
    if (session->skipped_stacks)
        warn_of(session->warnings,
                "unwinding fell behind, so %" PRIu64
                " samples have only their frame-pointer chains; "
                "a lower rate (-F) or a smaller --stack-size avoids that",
                session->skipped_stacks);
    bool ok = finish_file(session, err);
    // A process that runs on keeps its dump on the disk, even once that is deleted.
    vec_each (source, &session->log->code)
        if (has_living_writer(session, *source) && is_running((*source)->pid))
            dump_cut_dead_code(*source, true, &session->files.own);
    own_files_end(&session->files.own);
    return ok;
}
