#include "live/deopts.h"

#include "event/deopt.h"
#include "sampler/perf/breakpoint.h"

// Each takes a descriptor and locked memory, which the samples need more.
enum { MAX_BREAKPOINTS = 128 };

// One reader's log, or one thread's calls of the deoptimiser.
struct watch {
    uint32_t pid, tid;
    uint64_t since_ns;
    const char *runtime; // the reader's path, since readers go with their processes
    struct breakpoint breakpoint;
};

struct deopts {
    struct event_log *log;
    bool may_set_breakpoints, has_told_of_loss;
    VEC(struct watch) watches;
    size_t breakpoint_count;
    struct deopt_values values;
    struct breakpoint_hits hits;
    found_deopt_vec found;
    struct arena arena;
};

struct deopts *deopts_create(struct event_log *log, bool may_set_breakpoints)
{
    struct deopts *deopts = xmalloc(sizeof *deopts);
    *deopts = (struct deopts){.log = log, .may_set_breakpoints = may_set_breakpoints};
    return deopts;
}

void deopts_destroy(struct deopts *deopts)
{
    if (!deopts)
        return;
    vec_each (watch, &deopts->watches)
        breakpoint_close(&watch->breakpoint);
    vec_free(&deopts->watches);
    deopt_values_free(&deopts->values);
    vec_free(&deopts->hits.all);
    vec_free(&deopts->found);
    arena_free(&deopts->arena);
    free(deopts);
}

static bool is_wanted(const struct deopts *deopts, struct reader *reader, uint32_t tid,
                      uint64_t time_ns)
{
    bool is_first = tid == reader->source.pid;
    bool may_break = reader->deopts.entry && deopts->may_set_breakpoints;
    if (!(may_break || (is_first && reader->deopts.read_log)) ||
        vec_find(watch, &deopts->watches,
                 watch->tid == tid && watch->runtime == reader->source.path))
        return false;
    return is_first || (reader->thread_name && reader->thread_name(reader, tid, time_ns));
}

void deopts_watch(struct deopts *deopts, const struct process *process, uint32_t tid,
                  uint64_t time_ns)
{
    for (struct reader *reader = process_readers(process); reader; reader = reader->next) {
        if (!is_wanted(deopts, reader, tid, time_ns))
            continue;
        struct watch watch = {.pid = reader->source.pid,
                              .tid = tid,
                              .since_ns = time_ns,
                              .runtime = reader->source.path,
                              .breakpoint.fd = -1};
        if (reader->deopts.entry && deopts->breakpoint_count < MAX_BREAKPOINTS &&
            !breakpoint_open(&watch.breakpoint, tid, reader->deopts.entry))
            breakpoint_close(&watch.breakpoint);
        deopts->breakpoint_count += watch.breakpoint.fd >= 0;
        vec_push(&deopts->watches, watch);
    }
}

static void add_marker(struct deopts *deopts, struct space *space, const struct process *process,
                       struct found_deopt *found)
{
    struct code_details *code = &found->code;
    space_finish_details(space, process, &deopts->arena, code);
    struct deopt_event deopt = {.time_ns = found->time_ns,
                                .pid = process_pid(process),
                                .tid = found->tid,
                                .function = code->function,
                                .tier_word = code->tier_word,
                                .kind = found->kind,
                                .reason = found->reason,
                                .is_routine = found->is_routine};
    const struct code_position *place = code->position_count ? code->positions : NULL;
    if (place && place->line) {
        deopt.file = place->file;
        deopt.line = place->line;
        deopt.column = place->column;
    }
    if (place && place->inlined != NO_ID)
        deopt.inlined = code->inlines[place->inlined].function.name;
    deopt_add_marker(&deopt, &deopts->values, deopts->log);
}

static void read_calls(struct deopts *deopts, struct watch *watch, struct reader *reader)
{
    deopts->hits.all.count = 0;
    breakpoint_drain(&watch->breakpoint, &deopts->hits);
    vec_each (hit, &deopts->hits.all) {
        struct found_deopt found = {.time_ns = hit->time_ns, .tid = watch->tid};
        if (!reader->deopts.read_call(reader, hit->arguments, &deopts->arena, &found))
            found.code = (struct code_details){
                .raw_name = UNREAD_CODE_NAME, .function.name = UNREAD_CODE_NAME, .is_final = true};
        vec_push(&deopts->found, found);
    }
    if (deopts->hits.lost && !deopts->has_told_of_loss)
        vec_push(&deopts->log->notes,
                 "Deoptimisations came faster than they could be read, so some are missing.");
    deopts->has_told_of_loss = deopts->hits.lost;
}

static void read_watch(struct deopts *deopts, struct space *space, struct watch *watch)
{
    const struct process *process = space_process(space, watch->pid, watch->since_ns);
    struct reader *reader = process_readers(process);
    while (reader && reader->source.path != watch->runtime)
        reader = reader->next;
    if (!reader)
        return;
    deopts->found.count = 0;
    if (reader->deopts.read_log)
        reader->deopts.read_log(reader, &deopts->arena, &deopts->found);
    else
        read_calls(deopts, watch, reader);
    vec_each (found, &deopts->found)
        add_marker(deopts, space, process, found);
    arena_reset(&deopts->arena);
}

void deopts_read(struct deopts *deopts, struct space *space)
{
    vec_each (watch, &deopts->watches)
        read_watch(deopts, space, watch);
}

static bool end_watch(struct deopts *deopts, struct space *space, struct watch *watch)
{
    read_watch(deopts, space, watch);
    deopts->breakpoint_count -= watch->breakpoint.fd >= 0;
    breakpoint_close(&watch->breakpoint);
    return true;
}

void deopts_take_change(struct deopts *deopts, struct space *space,
                        const struct space_event *change)
{
    if (change->change == SPACE_EXIT && change->tid != change->pid)
        vec_keep_if(watch, &deopts->watches,
                    watch->tid != change->tid || !end_watch(deopts, space, watch));
}

void deopts_end_process(struct deopts *deopts, struct space *space, uint32_t pid)
{
    vec_keep_if(watch, &deopts->watches, watch->pid != pid || !end_watch(deopts, space, watch));
}
