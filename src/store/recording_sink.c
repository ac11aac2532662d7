#include "store/recording_sink.h"

#include "live/script.h"
#include "store/completer.h"

// The first flushes come sooner, so that symbols are read while a short command still runs.
enum { FIRST_FLUSH_MS = 50, FLUSH_MS = 500 };
// The kernel samples a process for a moment after it has told of its end.
enum { AFTER_END_MS = 100 };

struct recording_sink {
    struct live_sink sink;
    struct live *live;
    struct event_log *log;
    struct rotation *rotation;
    struct recording_writer *writer;
    struct completer *completer;
    uint64_t next_file_ns, next_flush_ns, flush_interval_ns;
    uint64_t written_lost, written_throttles;
    size_t written_object_types;
    size_t standing_notes; // the log's first, which go into every file
    struct id_map sampled; // the numbers of the processes that this file has samples of
};

static void write_clocks(struct recording_sink *self)
{
    struct clock_pair pair;
    if (live_read_clocks(self->live, &pair))
        recording_write_clock_pair(self->writer, pair);
}

static bool begin_file(struct recording_sink *self, int fd, const char *path, struct error *err)
{
    self->writer = recording_writer_create(fd, path, self->log);
    self->completer = completer_create(live_space(self->live), self->writer, err);
    self->written_object_types = 0;
    id_map_free(&self->sampled);
    write_clocks(self);
    for (size_t i = 0; i < self->standing_notes; i++)
        recording_write_note(self->writer, self->log->notes.items[i]);
    return self->completer && recording_flush(self->writer, false, err);
}

static void store(struct recording_sink *self, uint64_t time_ns, uint64_t code_known_ns)
{
    struct event_log *log = self->log;
    recording_write_markers(self->writer, log->markers.items, log->markers.count);
    log->markers.count = 0;
    recording_write_object_types(self->writer, log, self->written_object_types);
    self->written_object_types = log->object_types.count;
    for (size_t i = self->standing_notes; i < log->notes.count; i++)
        recording_write_note(self->writer, log->notes.items[i]);
    log->notes.count = self->standing_notes;
    recording_write_losses(self->writer, time_ns, log->lost_samples - self->written_lost,
                           log->throttles - self->written_throttles);
    self->written_lost = log->lost_samples;
    self->written_throttles = log->throttles;
    write_clocks(self);
    completer_store(self->completer, code_known_ns);
}

static void release_binaries(struct recording_sink *self, bool is_compacted)
{
    AUTO_VEC module_vec obsolete = {0};
    live_take_obsolete_modules(self->live, is_compacted, &obsolete);
    vec_each (module, &obsolete)
        completer_retire(self->completer, *module);
}

static bool finish(struct live_sink *sink, uint64_t time_ns, struct error *err)
{
    struct recording_sink *self = (struct recording_sink *)sink;
    live_catch_up(self->live);
    store(self, time_ns, ALL_CODE_KNOWN);
    completer_finish(self->completer);
    self->completer = NULL;
    return recording_finish(self->writer, err);
}

static bool rotate(struct recording_sink *self, uint64_t time_ns, struct error *err)
{
    struct rotation *rotation = self->rotation;
    live_read_files(self->live);
    if (!finish(&self->sink, time_ns, err))
        return false;
    recording_writer_destroy(self->writer);
    self->writer = NULL;
    const change_vec *changes = live_compact(self->live);
    if (!rotation_next(rotation, err) || !begin_file(self, rotation->fd, rotation->path, err))
        return false;
    completer_hurry(self->completer);
    vec_each (change, changes)
        recording_write_change(self->writer, change);
    release_binaries(self, true);
    return true;
}

static bool is_file_due(struct recording_sink *self, uint64_t time_ns)
{
    if (!self->rotation || !time_ns || time_ns < self->next_file_ns)
        return false;
    bool has_begun = self->next_file_ns;
    uint64_t interval_ns = self->rotation->interval_ns;
    uint64_t planned_ns = add_saturating(self->next_file_ns, interval_ns);
    self->next_file_ns =
        has_begun && planned_ns > time_ns ? planned_ns : add_saturating(time_ns, interval_ns);
    return has_begun;
}

// Now and then makes the file complete up to here, or begins the next.
static bool end_round(struct live_sink *sink, uint64_t time_ns, struct error *err)
{
    struct recording_sink *self = (struct recording_sink *)sink;
    if (is_file_due(self, time_ns))
        return rotate(self, time_ns, err);
    if (time_ns < self->next_flush_ns)
        return true;
    self->next_flush_ns = time_ns + self->flush_interval_ns;
    self->flush_interval_ns = MIN(2 * self->flush_interval_ns, FLUSH_MS * NS_PER_MS);
    store(self, time_ns, time_ns);
    live_forget_ended(self->live, subtract_saturating(time_ns, AFTER_END_MS * NS_PER_MS));
    release_binaries(self, false);
    return recording_flush(self->writer, true, err);
}

static void take_change(struct live_sink *sink, const struct space_event *change)
{
    struct recording_sink *self = (struct recording_sink *)sink;
    recording_write_change(self->writer, change);
    if (self->rotation && self->rotation->consumer.note_change)
        self->rotation->consumer.note_change(self->rotation->consumer.context, change);
}

static void note_script(struct recording_sink *self, const struct process *process,
                        const struct sample_event *sample)
{
    size_t count = self->sampled.entries.count;
    if (id_map_number(&self->sampled, process_number(process)) < count)
        return;
    AUTO_FREE char *script = read_script(process);
    if (script)
        recording_write_script(self->writer,
                               &(struct process_script){sample->pid, sample->time_ns, script});
}

static void take_sample(struct live_sink *sink, const struct process *process,
                        const struct sample_event *sample)
{
    struct recording_sink *self = (struct recording_sink *)sink;
    recording_write_sample(self->writer, sample);
    completer_note(self->completer, process, sample);
    note_script(self, process, sample);
    if (self->rotation && self->rotation->consumer.note_sample)
        self->rotation->consumer.note_sample(self->rotation->consumer.context, process);
}

static void end_process(struct live_sink *sink, const struct process *process)
{
    completer_end_process(((struct recording_sink *)sink)->completer, process);
}

struct live_sink *recording_sink_create(struct live *live, struct recording_target target,
                                        struct error *err)
{
    static const struct live_sink_ops ops = {.take_change = take_change,
                                             .take_sample = take_sample,
                                             .end_process = end_process,
                                             .end_round = end_round,
                                             .finish = finish};
    struct recording_sink *self = xmalloc(sizeof *self);
    *self = (struct recording_sink){.sink = {.ops = &ops, .will_compact = target.rotation},
                                    .live = live,
                                    .log = live_log(live),
                                    .rotation = target.rotation,
                                    .flush_interval_ns = FIRST_FLUSH_MS * NS_PER_MS,
                                    .standing_notes = live_log(live)->notes.count};
    if (!begin_file(self, target.fd, target.path, err)) {
        recording_sink_destroy(&self->sink);
        return NULL;
    }
    live_set_sink(live, &self->sink);
    return &self->sink;
}

void recording_sink_destroy(struct live_sink *sink)
{
    struct recording_sink *self = (struct recording_sink *)sink;
    if (!self)
        return;
    completer_finish(self->completer);
    recording_writer_destroy(self->writer);
    id_map_free(&self->sampled);
    free(self);
}
