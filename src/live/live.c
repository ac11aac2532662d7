#include "live/live.h"

#include "base/text.h"
#include "binary/stored/symbols.h"
#include "live/carry_over.h"
#include "live/deopts.h"
#include "live/dump_holes.h"
#include "live/dump_tail.h"
#include "live/followed_files.h"
#include "live/heap_frames.h"
#include "live/hook_stacks.h"
#include "live/objects.h"
#include "live/readers.h"
#include "live/stalls.h"
#include "live/thread_naming.h"
#include "runtime/runtimes.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

enum { KEPT_CLOCK_PAIRS = 1024 };

// Not a pointer, since compaction builds the space anew.
struct ended_process {
    uint32_t pid;
    uint64_t start_ns, end_ns;
};

struct live {
    struct event_log *log;
    struct warnings *warnings;
    struct live_sink *sink;  // or NULL
    struct sampler *sampler; // or NULL
    struct module_set *modules;
    struct followed_files files;
    bool has_unread_files, skips_readers;
    struct thread_naming naming;
    struct process_table table;
    VEC(struct ended_process) ended; // and not yet forgotten
    struct heap_frames *heap;        // or NULL
    struct off_cpu *off_cpu;         // or NULL
    struct objects *objects;         // or NULL
    struct deopts *deopts;           // or NULL
    struct stalls *stalls;           // or NULL
    uint64_t time_ns, skipped_stacks, newest_reader_ns;
    u64_vec chain, hook_chain;
    const struct source_map_ops *source_maps;

    // Made anew by compaction.
    struct space *space;
    struct unwinder *unwinder;
    change_vec changes;                      // that built the space, if it will be compacted
    VEC(struct code_source *) spent_sources; // no more is read, but the space may point to them
};

static void create_space(struct live *live)
{
    live->space = space_create(live->modules, runtimes);
    if (live->source_maps)
        space_use_source_maps(live->space, live->source_maps, NULL, live->warnings);
    live->unwinder = unwinder_create(live->space, live->log->architecture);
}

static void destroy_space(struct live *live)
{
    unwinder_destroy(live->unwinder);
    space_destroy(live->space);
    vec_each (source, &live->spent_sources)
        code_source_destroy(*source);
    vec_free(&live->spent_sources);
}

static void give_sample(void *context, const struct sample_event *sample)
{
    struct live *live = context;
    if (live->sink)
        live->sink->ops->take_sample(
            live->sink, space_process(live->space, sample->pid, sample->time_ns), sample);
}

struct live *live_create(const struct live_options *options)
{
    struct live *live = xmalloc(sizeof *live);
    struct event_log *log = options->log;
    struct module_search search = {.kernel_release = log->kernel_release, .is_live = true};
    *live = (struct live){.log = log,
                          .warnings = options->warnings,
                          .source_maps = options->source_maps,
                          .modules = module_set_create(&search, options->warnings),
                          .skips_readers = options->skips_readers,
                          .files.own = options->own_files,
                          .files.jit_files = {.log = log, .warnings = options->warnings}};
    if (options->off_cpu_period_ns)
        live->off_cpu =
            off_cpu_create(options->off_cpu_period_ns, (struct sample_sink){give_sample, live});
    live->objects = objects_create(log, (struct sample_sink){give_sample, live});
    create_space(live);
    live_read_clocks(live, &(struct clock_pair){0});
    return live;
}

void live_destroy(struct live *live)
{
    if (!live)
        return;
    heap_frames_destroy(live->heap);
    deopts_destroy(live->deopts);
    stalls_destroy(live->stalls);
    destroy_space(live);
    followed_files_free(&live->files);
    module_set_destroy(live->modules);
    off_cpu_destroy(live->off_cpu);
    objects_destroy(live->objects);
    vec_free(&live->hook_chain);
    thread_naming_free(&live->naming);
    process_table_free(&live->table);
    vec_free(&live->changes);
    vec_free(&live->ended);
    vec_free(&live->chain);
    free(live);
}

void live_set_sink(struct live *live, struct live_sink *sink)
{
    live->sink = sink;
}

void live_observe(struct live *live, struct sampler *sampler)
{
    live->sampler = sampler;
    if (live->skips_readers)
        return;
    live->deopts = deopts_create(live->log, sampler->uses_perf);
    live->stalls = stalls_create(runtimes, live->log);
    if (sampler->ops->observe)
        live->heap = heap_frames_create(sampler, runtimes, live->log, live->warnings);
}

struct space *live_space(struct live *live)
{
    return live->space;
}

struct event_log *live_log(struct live *live)
{
    return live->log;
}

const struct process_table *live_processes(const struct live *live)
{
    return &live->table;
}

bool live_read_clocks(struct live *live, struct clock_pair *ret)
{
    struct clocks *clocks = &live->log->clocks;
    if (!clock_pair_now(ret))
        return false;
    // Only recent times are converted from here on.
    if (clocks->pairs.count == 2 * KEPT_CLOCK_PAIRS) {
        memcpy(clocks->pairs.items, clocks->pairs.items + KEPT_CLOCK_PAIRS,
               KEPT_CLOCK_PAIRS * sizeof *ret);
        clocks->pairs.count = KEPT_CLOCK_PAIRS;
    }
    vec_push(&clocks->pairs, *ret);
    return true;
}

void live_read_files(struct live *live)
{
    live->has_unread_files = false;
    followed_files_read(&live->files);
    space_add_all_code(live->space, live->log);
}

static void finish_files(struct live *live, uint32_t pid)
{
    followed_files_finish(&live->files, pid);
    space_add_all_code(live->space, live->log);
}

static void end_process(struct live *live, uint32_t pid, uint64_t time_ns)
{
    finish_files(live, pid);
    if (live->objects)
        objects_give_survivors(live->objects, pid);
    if (live->heap)
        heap_frames_end_process(live->heap, pid);
    if (live->deopts)
        deopts_end_process(live->deopts, live->space, pid);
    if (live->stalls)
        stalls_end_process(live->stalls, pid);
    const struct process *process = space_process(live->space, pid, UINT64_MAX);
    vec_push(&live->ended, (struct ended_process){pid, process_start_ns(process), time_ns});
    if (live->sink)
        live->sink->ops->end_process(live->sink, process);
}

static void apply_change(struct live *live, const struct space_event *change)
{
    if (process_table_note(&live->table, change))
        end_process(live, change->pid, change->time_ns);
    if (live->off_cpu)
        off_cpu_change(live->off_cpu, change);
    if (live->deopts)
        deopts_take_change(live->deopts, live->space, change);
    if (live->sink && live->sink->will_compact)
        vec_push(&live->changes, *change);
    if (live->sink)
        live->sink->ops->take_change(live->sink, change);
    const struct mapping *mapping = space_apply(live->space, change);
    if (mapping && mapping->module && !jit_file_classify(mapping->path).kind) {
        module_hold(mapping->module, change->pid, mapping->start, mapping->start + mapping->size);
        if (!live->skips_readers)
            open_reader_for(live->space, runtimes, live->log, change, mapping, live->warnings);
    }
    if (live->heap)
        heap_frames_take_change(live->heap, live->space, change, mapping);
    const struct process *process = space_process(live->space, change->pid, change->time_ns);
    if (mapping && process_readers(process) && process_readers(process)->step)
        live->newest_reader_ns = MAX(live->newest_reader_ns, process_start_ns(process));
    if (mapping && live->deopts)
        deopts_watch(live->deopts, process, change->pid, change->time_ns);
    if (live->stalls)
        stalls_take_change(live->stalls, change, mapping);
    live->has_unread_files |= followed_files_note(&live->files, change, process_start_ns(process));
}

void live_take_change(struct live *live, const struct space_event *change)
{
    thread_naming_note(&live->naming, change);
    apply_change(live, change);
}

// `name` may be NULL.
static void name_thread(struct live *live, const struct sample_event *sample, const char *name)
{
    if (name)
        apply_change(live, &(struct space_event){.change = SPACE_NAME,
                                                 .pid = sample->pid,
                                                 .tid = sample->tid,
                                                 .time_ns = sample->time_ns,
                                                 .name = pool_text(&live->log->strings, name)});
}

static void ask_readers(struct live *live, const struct process *process,
                        struct sample_event *sample)
{
    ask_readers_about(live->space, process, sample, &live->chain);
    take_readers_notes(process, live->log);
    if (live->deopts && sample->tid != sample->pid)
        deopts_watch(live->deopts, process, sample->tid, sample->time_ns);
    name_thread(live, sample, thread_naming_ask(&live->naming, live->space, process, sample));
}

// The copy of the stack was dropped, so only the kernel's own chain is left.
static struct words mark_as_skipped(struct live *live, struct words chain)
{
    live->skipped_stacks++;
    live->chain.count = 0;
    vec_append(&live->chain, chain.bytes, chain.count);
    for (int i = 0; i < WALK_SKIPPED; i++)
        vec_push(&live->chain, CHAIN_WALK_END);
    return words_over(live->chain.items, live->chain.count);
}

static void add_heap_frames(struct live *live, const struct process *process,
                            struct raw_sample *raw)
{
    const struct sample_event *sample = &raw->sample;
    const char *name =
        heap_frames_add(live->heap, live->space, raw,
                        sample->stack ? unwinder_stack_pointers(live->unwinder) : NULL);
    if (name && compare_text(name, space_thread_name(live->space, process, sample->tid)) != 0)
        name_thread(live, sample, name);
}

// A switch has a short copy of the stack. If the thread sleeps on, a probe can take a longer one.
static void look_deeper(const struct live *live, const struct raw_sample *raw)
{
    struct words chain = raw->sample.chain;
    bool is_exhausted = chain.count > WALK_STACK_EXHAUSTED;
    for (uint32_t i = 0; is_exhausted && i <= WALK_STACK_EXHAUSTED; i++)
        is_exhausted =
            (word_at(chain, chain.count - 1 - i) == CHAIN_WALK_END) == (i < WALK_STACK_EXHAUSTED);
    if (is_exhausted && raw->cause == SAMPLED_AT_SWITCH && live->sampler)
        live->sampler->ops->look_again(live->sampler, raw->sample.pid, raw->sample.tid);
}

void live_take_sample(struct live *live, struct raw_sample raw)
{
    struct sample_event *sample = &raw.sample;
    if (live->has_unread_files)
        live_read_files(live);
    const struct process *process = space_process(live->space, sample->pid, sample->time_ns);
    if (raw.hook.has_listed_frames)
        place_listed_frames(live->space, process, &raw, &live->hook_chain);
    else if (sample->stack)
        sample->chain = unwinder_walk(live->unwinder, process, sample);
    else if (raw.stack_was_dropped)
        sample->chain = mark_as_skipped(live, sample->chain);
    if (process_readers(process))
        ask_readers(live, process, sample);
    if (live->heap)
        add_heap_frames(live, process, &raw);
    if (raw.hook.is_from_hook) {
        if (!raw.hook.has_listed_frames)
            trim_hook_frames(live->space, process, &raw, &live->hook_chain);
        objects_take_sample(live->objects, &raw);
        return;
    }
    if (raw.cause != SAMPLED_RUNNING) {
        look_deeper(live, &raw);
        off_cpu_stack(live->off_cpu, &raw);
        return;
    }
    if (live->off_cpu)
        off_cpu_sample(live->off_cpu, sample);
    give_sample(live, sample);
}

void live_take_switch(struct live *live, struct thread_switch change)
{
    if (live->off_cpu)
        off_cpu_switch(live->off_cpu, change);
}

void live_take_heap_change(struct live *live, const struct heap_change *change)
{
    objects_take_change(live->objects, change);
}

uint64_t live_newest_reader_ns(const struct live *live)
{
    return live->newest_reader_ns;
}

// These are read as they are now, and not a round behind.
static void look_at_runtimes(struct live *live)
{
    if (live->deopts)
        deopts_read(live->deopts, live->space);
    if (live->stalls)
        stalls_look(live->stalls, live->space);
}

bool live_end_round(struct live *live, uint64_t time_ns, struct error *err)
{
    live->time_ns = time_ns;
    look_at_runtimes(live);
    if (live->objects)
        objects_end_round(live->objects, time_ns);
    if (live->heap)
        heap_frames_end_round(live->heap, time_ns);
    if (live->off_cpu)
        off_cpu_advance(live->off_cpu, time_ns, false);
    if (!live->sink || live->sink->ops->end_round(live->sink, time_ns, err))
        return true;
    own_files_end(&live->files.own);
    return false;
}

static bool is_running(uint32_t pid)
{
    return pid && pid <= INT32_MAX && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

static const struct process *writer_of(const struct live *live, const struct code_source *source)
{
    return space_process(live->space, source->pid, source->process_time_ns);
}

static bool is_being_written(const struct live *live, const struct code_source *source)
{
    return process_table_has_process(&live->table, source->pid) &&
           process_lives_at(writer_of(live, source), UINT64_MAX - 1) && is_running(source->pid);
}

bool live_finish(struct live *live, uint64_t time_ns, struct error *err)
{
    live->time_ns = time_ns;
    look_at_runtimes(live);
    bool has_writers = false;
    vec_each (source, &live->log->code)
        has_writers |= is_being_written(live, *source);
    // The files of a process that runs on may well end inside a record, which is no fault.
    if (has_writers)
        live_read_files(live);
    else
        finish_files(live, EVERY_PID);
    if (live->skipped_stacks)
        warn_of(live->warnings,
                "unwinding fell behind, so %" PRIu64
                " samples have only their frame-pointer chains; "
                "a lower rate (-F) or a smaller --stack-size avoids that",
                live->skipped_stacks);
    bool ok = !live->sink || live->sink->ops->finish(live->sink, time_ns, err);
    // A process that runs on keeps its dump on the disk, even once that is deleted.
    vec_each (source, &live->log->code)
        if (is_being_written(live, *source))
            dump_cut_dead_code(*source, true, &live->files.own);
    own_files_end(&live->files.own);
    return ok;
}

void live_catch_up(struct live *live)
{
    if (live->stalls)
        stalls_catch_up(live->stalls);
    if (live->objects)
        objects_give_survivors(live->objects, NO_ID);
    if (live->off_cpu)
        off_cpu_advance(live->off_cpu, live->time_ns, true);
    vec_each (source, &live->log->code) {
        if (!is_being_written(live, *source) || is_own_file(&live->files.own, (*source)->path))
            continue;
        struct code_source *tail =
            dump_open_unflushed(*source, live->space, &live->log->clocks, live->warnings);
        if (tail) {
            space_add_code(live->space, tail);
            vec_push(&live->spent_sources, tail);
        }
    }
}

// True also if there is nothing left to forget.
static bool forget_process(struct live *live, const struct ended_process *ended)
{
    const struct process *process = space_process(live->space, ended->pid, ended->start_ns);
    if (process_pid(process) != ended->pid || process_start_ns(process) != ended->start_ns)
        return true;
    if (process_lives_at(process, UINT64_MAX - 1)) {
        // Where records were lost, the count of its threads may be wrong.
        if (is_running(ended->pid))
            return false;
        finish_files(live, ended->pid);
    }
    return space_forget(live->space, process);
}

void live_forget_ended(struct live *live, uint64_t before_ns)
{
    // A forked child holds on to its parent, so one pass may free others for the next.
    for (size_t count = SIZE_MAX; live->ended.count < count;) {
        count = live->ended.count;
        vec_keep_if(ended, &live->ended, ended->end_ns > before_ns || !forget_process(live, ended));
    }
    vec_each (source, &live->log->code) {
        if (process_is_forgotten(writer_of(live, *source))) {
            (*source)->ops->close_file(*source);
            vec_push(&live->spent_sources, *source);
            *source = NULL;
        }
    }
    vec_keep_if(source, &live->log->code, *source);
    followed_files_remove_forgotten(&live->files, live->space);
}

void live_take_obsolete_modules(struct live *live, bool is_compacted, module_vec *ret)
{
    CLEANUP(id_map_free) struct id_map mapped = {0};
    space_list_modules(live->space, &mapped);
    module_set_take_obsolete(live->modules, &mapped, is_compacted, ret);
}

const change_vec *live_compact(struct live *live)
{
    live_forget_ended(live, UINT64_MAX);
    carry_over(live->space, &live->table, &live->changes);
    destroy_space(live);
    // The sources' events are now what was carried over.
    vec_each (source, &live->log->code) {
        dump_cut_dead_code(*source, false, &live->files.own);
        struct reader *reader = (*source)->ops->look_up ? (struct reader *)*source : NULL;
        if (reader && reader->compact)
            reader->compact(reader);
    }
    process_table_forget_the_dead(&live->table);
    stored_symbols_begin_anew(live->modules);
    malloc_trim(0);
    create_space(live);
    vec_each (change, &live->changes)
        space_apply(live->space, change);
    space_add_all_code(live->space, live->log);
    return &live->changes;
}
