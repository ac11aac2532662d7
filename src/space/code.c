// JIT code over time.
#include "space/internal.h"

#include "base/search.h"
#include "base/sort.h"
#include "space/reader.h"

enum { PREFETCH_EVENTS = 4 };

static struct moment moment_of(const struct code_event *event, enum code_timing timing)
{
    if (timing == TIMING_NONE)
        return (struct moment){0, FOR_EVER};
    uint64_t uncertain_ns = event->uncertain_ms == UNCERTAIN_FOR_EVER
                                ? FOR_EVER
                                : (uint64_t)event->uncertain_ms * NS_PER_MS;
    return (struct moment){event->time_ns, add_saturating(event->time_ns, uncertain_ns)};
}

static uint32_t uncertain_ms_of(struct moment moment)
{
    return (uint32_t)MIN((moment.latest_ns - moment.earliest_ns) / NS_PER_MS, UNCERTAIN_FOR_EVER);
}

// Labels tell whether two entries for one address name the same thing.
static void label_span(const struct space *space, struct span *span)
{
    if (span->label)
        return;
    const struct code_entry *code = code_entry(space, span->value);
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    span->label = 1;
    if (!code->source->ops->describe(code->source, &code->load, CODE_NAME, &arena, &details))
        return;
    // A runtime may put a dollar before the names in its map, but not before those in its dump.
    const char *name = details.raw_name + (details.raw_name[0] == '$');
    span->label |= (uint32_t)hash_bytes(name, strlen(name), 0);
}

static void begin_code(struct space *space, struct code_entry code, uint64_t start, uint64_t end,
                       struct moment when)
{
    struct timeline *timeline = timeline_of(code.process, code.source->timing);
    code.span = timeline_add(timeline, start, end, when, OVERLAP_ENDS_WHOLE, space->code_count);
    code.uncertain_ms = uncertain_ms_of(when);
    if (space->code_count % CODE_BLOCK_ENTRIES == 0) {
        vec_push(&space->code_blocks, xmalloc(sizeof(struct code_block)));
        vec_last(&space->code_blocks)->forgotten_count = 0;
    }
    *code_entry(space, space->code_count++) = code;
    if (timeline == &code.process->logged)
        return;
    label_span(space, &timeline->spans.items[code.span]);
    for (struct span *logged; (logged = timeline_living(&code.process->logged, start, end));) {
        label_span(space, logged);
        start = logged->end;
    }
}

// What lies on either side of a patch lives on, as code of its own.
static void begin_patch(struct space *space, struct code_entry patch, uint64_t start, uint64_t end,
                        struct moment when)
{
    const struct timeline *timeline = timeline_of(patch.process, patch.source->timing);
    const struct span *first = timeline_living(timeline, start, start + 1);
    const struct span *last = timeline_living(timeline, end - 1, end);
    struct span below = first ? *first : (struct span){.start = start};
    struct span above = last ? *last : (struct span){.end = end};
    begin_code(space, patch, start, end, when);
    if (below.start < start)
        begin_code(space, *code_entry(space, below.value), below.start, start, when);
    if (end < above.end)
        begin_code(space, *code_entry(space, above.value), end, above.end, when);
}

static void apply_event(struct space *space, struct process *process, struct code_source *source,
                        const struct code_event *event)
{
    struct timeline *timeline = timeline_of(process, source->timing);
    struct moment when = moment_of(event, source->timing);
    uint64_t end = add_saturating(event->address, event->size);
    struct code_entry code = {.load = *event, .source = source, .process = process};
    if (event->change == CODE_UNLOAD) {
        timeline_end(timeline, event->address, add_saturating(end, !event->size), when);
        return;
    }
    if (event->change == CODE_MOVE) {
        uint64_t old_end = add_saturating(event->old_address, 1);
        const struct span *moved = timeline_living(timeline, event->old_address, old_end);
        if (!moved || moved->start != event->old_address) {
            // Code that we never heard of has come here, so what was here is gone.
            timeline_end(timeline, event->address, end, when);
            return;
        }
        code = *code_entry(space, moved->value);
        end = add_saturating(event->address, event->size ? event->size : moved->end - moved->start);
        timeline_end(timeline, event->old_address, old_end, when);
    }
    if (event->address >= end)
        return;
    if (source->timing != TIMING_EXACT && process->lists_patches)
        begin_patch(space, code, event->address, end, when);
    else
        begin_code(space, code, event->address, end, when);
}

static struct range range_of(const struct code_event *event)
{
    return (struct range){event->address, event->address + event->size};
}

void space_add_code(struct space *space, struct code_source *source)
{
    bool is_exact = source->timing == TIMING_EXACT;
    if (is_exact && !source->complete_until_ns)
        space_need_process(space, source->pid, source->process_time_ns)->has_dump = true;
    if (source->ops->look_up)
        process_add_reader(space_need_process(space, source->pid, source->process_time_ns),
                           (struct reader *)source);
    if (!source->events.count)
        return;
    if (source->timing != TIMING_NONE)
        vec_sort_by(&source->events, time_ns);
    struct process *process = NULL;
    vec_each (event, &source->events) {
        uint64_t time_ns = is_exact ? event->time_ns : source->process_time_ns;
        size_t left = (size_t)(&vec_last(&source->events) - event) + 1;
        if (!process || !process_lives_at(process, time_ns)) {
            process = space_need_process(space, source->pid, time_ns);
            size_t own =
                is_exact ? count_before(i, left, event[i].time_ns < process->until_ns) : left;
            timeline_reserve(timeline_of(process, source->timing), own);
        }
        timeline_prefetch(timeline_of(process, source->timing),
                          range_of(event + MIN(left - 1, 2 * PREFETCH_EVENTS)),
                          range_of(event + MIN(left - 1, PREFETCH_EVENTS)));
        process->has_dump |= is_exact;
        if (is_exact)
            process->logged_until_ns = MAX(process->logged_until_ns, source->complete_until_ns);
        apply_event(space, process, source, event);
    }
    vec_free(&source->events);
    space->generation++;
}

void space_add_all_code(struct space *space, const struct event_log *log)
{
    // Dumps first, so that a map's lines can be compared with them.
    for (enum code_timing timing = 0; timing < TIMING_COUNT; timing++)
        vec_each (source, &log->code)
            if ((*source)->timing == timing)
                space_add_code(space, *source);
}

uint64_t process_code_known_until_ns(const struct process *process)
{
    return process->has_dump ? process->logged_until_ns : FOR_EVER;
}

size_t process_code_count(const struct process *process)
{
    return process->logged.spans.count + process->listed.spans.count;
}

uint32_t process_code_id(const struct process *process, size_t index)
{
    size_t logged = process->logged.spans.count;
    return index < logged ? process->logged.spans.items[index].value
                          : process->listed.spans.items[index - logged].value;
}

size_t space_code_count(const struct space *space)
{
    return space->code_count;
}

void space_forget_code(struct space *space, const struct timeline *timeline)
{
    vec_each (span, &timeline->spans) {
        struct code_block **block = &space->code_blocks.items[span->value / CODE_BLOCK_ENTRIES];
        code_entry(space, span->value)->source = NULL;
        if (++(*block)->forgotten_count == CODE_BLOCK_ENTRIES) {
            free(*block);
            *block = NULL;
        }
    }
}

bool space_has_code(const struct space *space, uint32_t id)
{
    return space->code_blocks.items[id / CODE_BLOCK_ENTRIES] && code_entry(space, id)->source;
}

struct jit_code space_code(const struct space *space, uint32_t id)
{
    const struct code_entry *code = code_entry(space, id);
    const struct span *span =
        &timeline_of(code->process, code->source->timing)->spans.items[code->span];
    return (struct jit_code){.id = id,
                             .address = span->start,
                             .size = (uint32_t)(span->end - span->start),
                             .from_ns = span->from_ns,
                             .until_ns = span->ended.earliest_ns,
                             .from_uncertain_ms = code->uncertain_ms,
                             .until_uncertain_ms = uncertain_ms_of(span->ended),
                             .source = code->source,
                             .process = code->process,
                             .load = code->load};
}

bool space_describe(struct space *space, uint32_t id, enum code_parts parts, struct arena *arena,
                    struct code_details *ret)
{
    if (!space_has_code(space, id))
        return false;
    const struct code_entry *code = code_entry(space, id);
    pthread_mutex_lock(&space->describe_lock);
    bool ok = code->source->ops->describe(code->source, &code->load, parts, arena, ret);
    const struct runtime *runtime =
        ok ? process_runtime(code->process, ret->raw_name).runtime : NULL;
    if (ok && !ret->is_final) {
        runtime_interpret(space->runtimes, runtime, ret, arena);
        ret->awaits_source_map = true;
    }
    struct jit_code placed = space_code(space, id);
    for (struct reader *reader = code->process->readers; ok && reader; reader = reader->next)
        if (reader->complete_code)
            reader->complete_code(reader, space, &placed, parts, arena, ret);
    if (ok && ret->awaits_source_map && space->source_maps) {
        space->source_map_ops->apply(space->source_maps, ret);
        ret->awaits_source_map = false;
    }
    pthread_mutex_unlock(&space->describe_lock);
    if (ok)
        runtime_normalize(space->runtimes, runtime, ret, arena);
    return ok;
}

void space_finish_details(struct space *space, const struct process *process, struct arena *arena,
                          struct code_details *details)
{
    const struct runtime *runtime = process_runtime(process, details->raw_name).runtime;
    pthread_mutex_lock(&space->describe_lock);
    if (!details->is_final)
        runtime_interpret(space->runtimes, runtime, details, arena);
    if (details->awaits_source_map)
        space_apply_source_maps(space, details);
    pthread_mutex_unlock(&space->describe_lock);
    runtime_normalize(space->runtimes, runtime, details, arena);
}
