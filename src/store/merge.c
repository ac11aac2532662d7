#include "store/merge.h"

#include "base/text.h"
#include "format/recording/writer.h"
#include "profile/profile.h"
#include "store/merge_times.h"
#include "store/pack.h"

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <unistd.h>

// Linux has no ids this high.
enum { FIRST_SPARE_ID = 5000000 };

struct merger {
    struct event_log log; // the description of the result
    struct recording_writer *writer;
    struct warnings *warnings;
    struct id_map runs;
    struct id_map new_ids, taken_ids; // from (run, id); as a set
    struct id_map input_of_pid;       // the last that had it
    uint32_t spare_id, code_serial, frame_count;

    // Of the current input, or the one before.
    uint32_t input, run;
    struct time_map times;
    const struct event_log *from;
    u32_vec types;
    u64_vec chain;
};

static uint32_t need_type(struct event_log *log, const struct event_type *type)
{
    const char *name = pool_text(&log->strings, type->name);
    for (uint32_t i = 0; i < log->types.count; i++)
        if (log->types.items[i].name == name)
            return i;
    vec_push(&log->types, *type);
    vec_last(&log->types).name = name;
    return (uint32_t)log->types.count - 1;
}

static void add_description(struct merger *merger, const struct source *source)
{
    struct event_log *log = &merger->log;
    const struct event_log *from = &source->log;
    if (!merger->input) {
        log->host = pool_text(&log->strings, from->host);
        log->kernel_release = pool_text(&log->strings, from->kernel_release);
        log->command = pool_text(&log->strings, from->command);
        log->wall_minus_clock_ns = from->wall_minus_clock_ns;
        log->clocks.is_monotonic = true;
    }
    // Only times keep the inputs apart, so those that have none get some too, which tell only an
    // order.
    log->has_times |= from->has_times;
    log->may_lack_roots |= from->may_lack_roots;
    for (size_t i = 0; i < from->types.count; i++) {
        const struct event_type *type = &from->types.items[i];
        uint32_t index = need_type(log, type);
        struct event_type *joined = &log->types.items[index];
        joined->has_stacks |= type->has_stacks;
        joined->has_branches |= type->has_branches;
        if (joined->perf_type == IMPORTED_EVENT_TYPE)
            joined->rate = MAX(joined->rate, type->rate);
        joined->precision = MIN(joined->precision, type->precision);
        if (!i && index)
            warn_of(merger->warnings,
                    "%s: samples %s, not %s, and events are kept apart; choose with --event",
                    source->name, type->name, log->types.items[0].name);
    }
}

// A recording has one architecture, by which its code is read. Text may tell none.
static bool add_architecture(struct event_log *log, const struct source *source, struct error *err)
{
    enum architecture given = source->log.architecture;
    if (!log->architecture)
        log->architecture = given;
    return !given || given == log->architecture ||
           fail(err, ERR_UNSUPPORTED,
                "%s: is of %s, and the inputs before it of %s; merge each architecture by itself",
                source->name, architecture_name(given), architecture_name(log->architecture));
}

// Text without periods gives a sample the weight 1, beside which real weights would drown it.
static bool check_weights(struct event_log *log, const struct source *source, struct error *err)
{
    vec_each (type, &source->log.types) {
        uint32_t index = need_type(log, type);
        const struct event_type *joined = &log->types.items[index];
        bool is_imported =
            joined->perf_type == IMPORTED_EVENT_TYPE || type->perf_type == IMPORTED_EVENT_TYPE;
        if (is_imported && event_unit(joined) != event_unit(type))
            return fail(err, ERR_UNSUPPORTED,
                        "%s: the unit of its %s is %s, and of the inputs before it %s",
                        source->name, type->name, weight_unit_name(event_unit(type)),
                        weight_unit_name(event_unit(joined)));
        if (!is_imported &&
            (joined->perf_type == PERF_TYPE_RAW) != (type->perf_type == PERF_TYPE_RAW))
            return fail(err, ERR_UNSUPPORTED,
                        "%s: only some inputs have periods for %s, so they cannot be added up; "
                        "print text with `perf script -F +period`",
                        source->name, type->name);
    }
    return true;
}

static bool describe_inputs(struct merger *merger, const char *const *inputs, size_t count,
                            struct error *err)
{
    CLEANUP(id_map_free) struct id_map files = {0};
    for (merger->input = 0; merger->input < count; merger->input++) {
        const char *path = inputs[merger->input];
        struct stat status = {0};
        if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
            return fail(err, ERR_USAGE, "%s: merge reads each input twice, so it must be a file",
                        path);
        struct source *source = source_open(path, merger->warnings, err);
        if (!source)
            return false;
        size_t known = files.entries.count;
        if (id_map_number(&files, hash_pair(status.st_dev, status.st_ino)) < known)
            warn_of(merger->warnings, "%s: is given more than once, and counts each time", path);
        add_description(merger, source);
        bool fits =
            add_architecture(&merger->log, source, err) && check_weights(&merger->log, source, err);
        source_close(source);
        if (!fits)
            return false;
    }
    return true;
}

static uint32_t new_id(struct merger *merger, uint32_t id)
{
    if (!id || id == KERNEL_PID)
        return id;
    uint32_t *known = id_map_slot(&merger->new_ids, key_of_pair(merger->run, id));
    if (*known == NO_ID) {
        while (id_map_get(&merger->taken_ids, id) != NO_ID)
            id = merger->spare_id++;
        id_map_number(&merger->taken_ids, id);
        *known = id;
    }
    return *known;
}

// Each input tells all of its processes, so what an earlier one told of them must end.
static uint32_t new_pid(struct merger *merger, uint32_t old_pid)
{
    uint32_t pid = new_id(merger, old_pid), *input = id_map_slot(&merger->input_of_pid, pid);
    if (*input != NO_ID && *input != merger->input && pid != KERNEL_PID)
        recording_write_change(merger->writer,
                               &(struct space_event){SPACE_EXEC, pid, pid, merger->times.begin_ns,
                                                     .name = pid ? "" : UNKNOWN_NAME});
    *input = merger->input;
    return pid;
}

static void copy_changes(struct merger *merger)
{
    for (size_t i = 0; i < merger->from->changes.count; i++) {
        struct space_event change = merger->from->changes.items[i];
        if (change.change == SPACE_FORK && !change.time_ns)
            continue; // it only lists a thread, and at any other time it would inherit
        change.pid = new_pid(merger, change.pid);
        change.tid = new_id(merger, change.tid);
        change.time_ns = time_map_apply(&merger->times, change.time_ns);
        if (change.change == SPACE_FORK)
            change.parent.pid = new_pid(merger, change.parent.pid);
        else if (change.change == SPACE_EXIT)
            change.parent.pid = new_id(merger, change.parent.pid);
        if (change.change == SPACE_FORK || change.change == SPACE_EXIT)
            change.parent.tid = new_id(merger, change.parent.tid);
        recording_write_change(merger->writer, &change);
    }
}

static struct code_event new_code_event(const struct time_map *times, struct code_event event)
{
    uint64_t latest_ns = add_saturating(event.time_ns, event.uncertain_ms * NS_PER_MS);
    event.time_ns = time_map_apply(times, event.time_ns);
    if (event.uncertain_ms != UNCERTAIN_FOR_EVER)
        event.uncertain_ms =
            (time_map_apply(times, latest_ns) - event.time_ns) / NS_PER_MS & UNCERTAIN_FOR_EVER;
    return event;
}

static void copy_code(struct merger *merger, struct code_source *source)
{
    const struct time_map *times = &merger->times;
    struct stored_code_event stored = {
        .pid = new_pid(merger, source->pid),
        .process_time_ns = MIN(time_map_apply(times, source->process_time_ns), times->end_ns),
        .timing = source->timing,
        .complete_until_ns =
            source->complete_until_ns ? time_map_apply(times, source->complete_until_ns) : 0};
    CLEANUP(arena_free) struct arena arena = {0};
    vec_each (event, &source->events) {
        struct code_details details;
        bool is_load = event->change == CODE_LOAD;
        arena_reset(&arena);
        if (is_load && !source->ops->describe(source, event, CODE_ALL, &arena, &details))
            continue;
        stored.serial = merger->code_serial++;
        stored.event = new_code_event(times, *event);
        recording_write_code(merger->writer, &stored, is_load ? &details : NULL);
    }
}

static void copy_markers(struct merger *merger, struct event_log *from)
{
    vec_each (marker, &from->markers) {
        marker->pid = new_id(merger, marker->pid);
        marker->tid = new_id(merger, marker->tid);
        // A span keeps its length, even if it began before the first sample.
        uint64_t length_ns = marker->end_ns - marker->start_ns;
        marker->end_ns = time_map_apply(&merger->times, marker->end_ns);
        marker->start_ns = subtract_saturating(marker->end_ns, length_ns);
    }
    recording_write_markers(merger->writer, from->markers.items, from->markers.count);
}

static uint64_t new_word(const struct merger *merger, uint64_t word)
{
    uint32_t frame = named_frame_of_word(word, merger->from->named_frames.count);
    return frame == NO_ID ? word : word_of_named_frame(merger->frame_count + frame);
}

static void copy_sample(void *context, const struct sample_event *original)
{
    struct merger *merger = context;
    struct sample_event sample = *original;
    sample.pid = new_pid(merger, sample.pid);
    sample.tid = new_id(merger, sample.tid);
    sample.time_ns = time_map_apply(&merger->times, sample.time_ns);
    sample.type = merger->types.items[sample.type];
    sample.ip = new_word(merger, sample.ip);
    merger->chain.count = 0;
    for (uint32_t i = 0; i < sample.chain.count; i++)
        vec_push(&merger->chain, new_word(merger, word_at(sample.chain, i)));
    sample.chain = words_over(merger->chain.items, merger->chain.count);
    recording_write_sample(merger->writer, &sample);
}

static void copy_named_frames(struct merger *merger, struct event_log *from)
{
    vec_each (frame, &from->named_frames)
        if (frame->outer != NO_ID)
            frame->outer += merger->frame_count;
    recording_write_named_frames(merger->writer, from->named_frames.items,
                                 from->named_frames.count);
    merger->frame_count += (uint32_t)from->named_frames.count;
}

// The files of one rotation have the same host and, to the nanosecond, the same clock and start.
static void place_input(struct merger *merger, const struct source *source)
{
    const struct event_log *from = &source->log;
    const char *host = from->host ? from->host : "";
    uint64_t clock = from->wall_minus_clock_ns ? from->wall_minus_clock_ns : merger->input;
    uint32_t run = id_map_number(&merger->runs,
                                 hash_bytes(host, strlen(host), hash_pair(clock, from->began_ns)));
    time_map_advance(&merger->times, source, run == merger->run);
    merger->run = run;
    merger->from = from;
    merger->types.count = 0;
    for (size_t i = 0; i < from->types.count; i++)
        vec_push(&merger->types, need_type(&merger->log, &from->types.items[i]));
}

static void copy_recording(struct merger *merger, struct source *source)
{
    struct event_log *from = &source->log;
    place_input(merger, source);
    copy_changes(merger);
    vec_each (code, &from->code)
        copy_code(merger, *code);
    vec_each (stored_symbols, &from->stored_symbols)
        recording_write_symbols(merger->writer, *stored_symbols);
    vec_each (note, &from->notes)
        recording_write_note(merger->writer, *note);
    vec_each (script, &from->scripts)
        recording_write_script(merger->writer,
                               &(struct process_script){
                                   new_pid(merger, script->pid),
                                   time_map_apply(&merger->times, script->time_ns), script->path});
    copy_markers(merger, from);
    recording_write_object_types(merger->writer, from, 0);
    source->format->read_samples(source, 0, source->chunk_count,
                                 (struct sample_sink){copy_sample, merger});
    if (source_damage_note(source))
        recording_write_note(merger->writer, source_damage_note(source));
    copy_named_frames(merger, from);
    recording_write_losses(merger->writer, merger->times.end_ns, from->lost_samples,
                           from->throttles);
}

// Another tool's file becomes a complete recording first, in a file without a name.
static struct source *open_packed(const struct replay_options *options, struct warnings *warnings,
                                  struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/jitsight-merge.XXXXXX", temporary_directory());
    AUTO_CLOSE int fd = mkstemp(path);
    if (fd < 0) {
        error_set_os(err, "%s", path);
        return NULL;
    }
    unlink(path);
    struct replay replay;
    bool ok =
        replay_open(&replay, options, warnings, err) && pack_recording(&replay, fd, path, err);
    replay_close(&replay);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    struct source *source = ok ? source_open(link, warnings, err) : NULL;
    if (source)
        source->name = source->path = options->path;
    return source;
}

static bool add_input(struct merger *merger, const struct replay_options *options,
                      struct error *err)
{
    struct source *source = source_open(options->path, merger->warnings, err);
    if (source && !source->log.is_self_contained) {
        source_close(source);
        source = open_packed(options, merger->warnings, err);
    }
    if (!source)
        return false;
    copy_recording(merger, source);
    source_close(source);
    return recording_flush(merger->writer, true, err);
}

bool merge_recordings(const char *const *inputs, size_t input_count, struct replay_options options,
                      int fd, const char *path, struct warnings *warnings, struct error *err)
{
    struct merger merger = {.warnings = warnings, .spare_id = FIRST_SPARE_ID};
    bool ok = describe_inputs(&merger, inputs, input_count, err);
    if (ok)
        merger.writer = recording_writer_create(fd, path, &merger.log);
    for (merger.input = 0; ok && merger.input < input_count; merger.input++) {
        options.path = inputs[merger.input];
        ok = add_input(&merger, &options, err);
    }
    ok = ok && recording_finish(merger.writer, err);
    recording_writer_destroy(merger.writer);
    event_log_free(&merger.log);
    id_map_free(&merger.runs);
    id_map_free(&merger.new_ids);
    id_map_free(&merger.taken_ids);
    id_map_free(&merger.input_of_pid);
    vec_free(&merger.times.early_ns);
    vec_free(&merger.types);
    vec_free(&merger.chain);
    return ok;
}
