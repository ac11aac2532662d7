// A pprof file: stacks with one value for each sample type, and no times.
#include "base/text.h"
#include "format/pprof/fields.h"
#include "format/pprof/tables.h"
#include "format/protobuf.h"

#include <inttypes.h>

// A sample counts up to 2^32, so this bounds how many a short file can make.
#define MAX_TOTAL_COUNT (UINT64_C(1) << 46)

// One sample type.
struct column {
    uint32_t type;    // in the log
    uint32_t counter; // the column that counts its samples, or NO_ID
    enum weight_unit unit;
    uint64_t scale;  // to the event's unit
    uint64_t period; // in the column's own unit; 0 if untold
    uint64_t negatives;
    double sum, squares; // of the weights of the samples taken, where the counts are scaled up
};

enum label_role { LABEL_PID, LABEL_TID, LABEL_THREAD, LABEL_PROCESS };

struct converter {
    struct source *source;
    struct importer importer;
    struct pprof_tables tables;
    VEC(struct column) columns;
    struct id_map label_roles; // by the key's string
    struct spooled_sample sample;
    u64_vec locations, values;
    uint64_t total_count;
};

static enum weight_unit unit_named(const char *name, uint64_t *ret_scale)
{
    static const struct {
        const char *name;
        enum weight_unit unit;
        uint64_t scale;
    } units[] = {
        {"nanoseconds", WEIGHT_NANOSECONDS, 1},
        {"microseconds", WEIGHT_NANOSECONDS, 1000},
        {"milliseconds", WEIGHT_NANOSECONDS, NS_PER_MS},
        {"seconds", WEIGHT_NANOSECONDS, NS_PER_SECOND},
        {"bytes", WEIGHT_BYTES, 1},
        {"kilobytes", WEIGHT_BYTES, 1024},
    };
    *ret_scale = 1;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_equal(name, units[i].name)) {
            *ret_scale = units[i].scale;
            return units[i].unit;
        }
    }
    return WEIGHT_COUNT;
}

static void add_event(struct converter *converter, uint32_t index)
{
    const struct pprof_tables *tables = &converter->tables;
    const struct value_type *type = &tables->sample_types.items[index];
    struct column *column = &converter->columns.items[index];
    enum weight_unit unit = column->unit = unit_named(type->unit, &column->scale);
    column->type =
        import_event_type(&converter->importer, type->name, unit, starts_with(type->name, "cpu"));
    if (text_equal(type->unit, tables->period_type.unit) && tables->period > 0)
        column->period = (uint64_t)tables->period;
    // Writers list a count before what it weighs: samples and cpu, alloc_objects and alloc_space.
    bool follows_count = index && text_equal(type[-1].unit, "count");
    bool follows_samples = follows_count && starts_with(type[-1].name, "sample");
    column->counter = follows_samples || (follows_count && unit != WEIGHT_COUNT) ? index - 1
                      : unit == WEIGHT_COUNT                                     ? index
                                                                                 : NO_ID;
}

// The first event is the one shown. pprof shows the last, unless the file names another.
static void add_events(struct converter *converter)
{
    const struct pprof_tables *tables = &converter->tables;
    uint32_t count = (uint32_t)tables->sample_types.count, shown = count - 1;
    for (uint32_t i = 0; i < count; i++) {
        vec_push(&converter->columns, (struct column){0});
        shown = tables->sample_types.items[i].name == tables->default_type ? i : shown;
    }
    add_event(converter, shown);
    for (uint32_t i = 0; i < count; i++)
        if (i != shown)
            add_event(converter, i);
}

static void list_label_keys(struct converter *converter)
{
    static const char *const keys[][7] = {
        [LABEL_PID] = {"pid", "process_id", "process.pid"},
        [LABEL_TID] = {"tid", "thread id", "thread_id", "thread.id", "threadid"},
        [LABEL_THREAD] = {"thread", "thread name", "thread_name", "thread.name", "threadname"},
        [LABEL_PROCESS] = {"comm", "process_name", "process.executable.name"},
    };
    for (uint32_t role = 0; role < COUNT_OF(keys); role++)
        for (const char *const *key = keys[role]; *key; key++)
            *id_map_slot(&converter->label_roles,
                         (uintptr_t)pool_text(&converter->source->log.strings, *key)) = role;
}

struct thread_labels {
    uint32_t pid, tid;
    const char *thread, *process;
};

static void read_label(struct converter *converter, struct cursor *label, struct thread_labels *ret)
{
    uint64_t fields[LABEL_NUMBER + 1];
    pprof_read_numbers(label, fields, COUNT_OF(fields));
    const char *key = pprof_string(&converter->tables, fields[LABEL_KEY], label);
    const char *text = pprof_string(&converter->tables, fields[LABEL_TEXT], label);
    uint32_t role = id_map_get(&converter->label_roles, (uintptr_t)key);
    uint64_t number = fields[LABEL_NUMBER];
    if (role == LABEL_PROCESS) {
        ret->process = text;
    } else if (role == LABEL_THREAD && text) {
        ret->thread = text;
    } else if (role != NO_ID && (!text || parse_decimal(text, &number)) && number <= INT32_MAX) {
        *(role == LABEL_PID ? &ret->pid : &ret->tid) = (uint32_t)number;
    } else if (role != NO_ID && role != LABEL_PID && !ret->thread) {
        // Some runtimes' ids are addresses, or words.
        ret->thread =
            text ? text : pool_format(&converter->source->log.strings, "%" PRIu64, number);
    }
}

static void set_thread(struct converter *converter, struct thread_labels labels)
{
    // A thread may have had several names. With no times, the order of the file keeps them apart.
    uint64_t order = ++converter->sample.time_ns;
    if (labels.process && labels.pid && labels.tid && labels.tid != labels.pid)
        import_thread(&converter->importer, labels.pid, labels.pid, labels.process, order);
    if (!labels.tid && !labels.thread)
        labels.tid = labels.pid;
    converter->sample.thread = import_thread(&converter->importer, labels.pid, labels.tid,
                                             labels.thread ? labels.thread : labels.process, order);
}

static uint64_t count_of(const struct converter *converter, const struct column *column,
                         uint64_t value)
{
    int64_t count = column->counter != NO_ID ? (int64_t)converter->values.items[column->counter]
                    : column->period ? (int64_t)((value + column->period / 2) / column->period)
                                     : 1;
    return (uint64_t)MAX(count, 1);
}

static void add_taken(struct column *column, uint64_t weight, uint64_t taken)
{
    column->sum += (double)weight;
    column->squares += (double)weight * (double)weight / (double)taken;
}

// A heap profile takes a sample for each period's bytes, and tells the objects that it stands for.
static void note_taken(struct converter *converter, struct column *column, uint64_t value,
                       uint64_t count)
{
    uint64_t periods = value / column->period, taken = MIN(count, MAX(periods, 1));
    add_taken(column, value * column->scale, taken);
    if (column->counter != NO_ID)
        add_taken(&converter->columns.items[column->counter], count, taken);
}

// Returns the fault, or NULL.
static const char *add_value(struct converter *converter, struct column *column, uint64_t value)
{
    column->negatives += (int64_t)value < 0;
    if ((int64_t)value <= 0)
        return NULL;
    uint64_t count = count_of(converter, column, value), weight;
    if (count > MAX_TOTAL_COUNT - converter->total_count ||
        __builtin_mul_overflow(value, column->scale, &weight))
        return "its counts add up to more than 2^46, or a weight is more than 2^64";
    converter->total_count += count;
    if (column->period && column->unit == WEIGHT_BYTES)
        note_taken(converter, column, value, count);
    struct spooled_sample *sample = &converter->sample;
    sample->type = column->type;
    for (; count; count -= sample->count, weight -= sample->period) {
        sample->count = (uint32_t)MIN(count, UINT32_MAX);
        sample->period = sample->count == count ? weight : weight / count * sample->count;
        spool_add(converter->importer.spool, sample);
    }
    return NULL;
}

// Returns the fault, or NULL.
static const char *read_sample(struct converter *converter, struct cursor message)
{
    struct thread_labels labels = {0};
    converter->locations.count = converter->values.count = converter->sample.frames.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == SAMPLE_LABEL)
            read_label(converter, &field.bytes, &labels);
        else if (field.number == SAMPLE_LOCATIONS || field.number == SAMPLE_VALUES)
            field.bytes.failed = !protobuf_numbers(
                &field, field.number == SAMPLE_VALUES ? &converter->values : &converter->locations);
        message.failed |= field.bytes.failed;
    }
    if (message.failed)
        return "a sample is damaged";
    if (converter->values.count != converter->columns.count)
        return "a sample does not have one value for each sample type";
    for (size_t i = 0; i < MIN(converter->locations.count, CHAIN_MAX_WORDS); i++) {
        uint32_t frame =
            id_map_get(&converter->tables.frame_of_location, converter->locations.items[i]);
        if (frame == NO_ID)
            return "a sample refers to a location that the file lacks";
        vec_push(&converter->sample.frames, frame);
    }
    if (!converter->locations.count)
        vec_push(&converter->sample.frames, import_unknown_frame(&converter->importer));
    set_thread(converter, labels);
    const char *fault = NULL;
    for (size_t i = 0; !fault && i < converter->columns.count; i++)
        fault = add_value(converter, &converter->columns.items[i], converter->values.items[i]);
    return fault;
}

static bool read_samples(struct converter *converter, struct error *err)
{
    enum { MAX_SAMPLE_BYTES = 16 << 20 };
    const struct source *source = converter->source;
    struct cursor c = cursor_over(source->file.data, source->file.size, false);
    struct protobuf_field field;
    for (size_t at = 0, released = 0; protobuf_next(&c, &field); at = c.pos) {
        release_read_pages(&source->file, &released, at);
        const char *fault = field.number != PROFILE_SAMPLE  ? NULL
                            : c.pos - at > MAX_SAMPLE_BYTES ? "a sample is larger than 16 MB"
                                                            : read_sample(converter, field.bytes);
        if (fault)
            return fail_at(err, ERR_MALFORMED, source->name, at, "%s", fault);
    }
    return true;
}

static void describe_run(struct converter *converter)
{
    struct event_log *log = &converter->source->log;
    log->may_lack_roots = true;
    // A mapping tells no process. Frames are placed by their libraries, so any will do.
    uint32_t pid = converter->importer.spool->threads.count
                       ? converter->importer.spool->threads.items[0].pid
                       : 0;
    vec_each (mapping, &converter->tables.mappings)
        vec_push(&log->changes, (struct space_event){SPACE_MAPPING, pid, pid, .mapping = *mapping});
    vec_each (column, &converter->columns)
        if (column->negatives)
            vec_push(&log->notes,
                     pool_format(&log->strings,
                                 "Stacks with a negative %s are left out: there are %" PRIu64 ".",
                                 log->types.items[column->type].name, column->negatives));
    vec_each (column, &converter->columns)
        if (column->sum > 0)
            log->types.items[column->type].rate =
                (uint64_t)MIN(column->squares / column->sum, 0x1p62);
}

static bool convert(struct converter *converter, struct error *err)
{
    if (!pprof_read_tables(converter->source, &converter->importer, &converter->tables, err))
        return false;
    add_events(converter);
    list_label_keys(converter);
    if (!read_samples(converter, err))
        return false;
    describe_run(converter);
    return spool_finish(converter->source, err);
}

static bool open_pprof(struct source *source, struct error *err)
{
    struct converter converter = {.source = source,
                                  .importer = {&source->log, spool_create(source)}};
    bool ok = convert(&converter, err);
    importer_free(&converter.importer);
    pprof_tables_free(&converter.tables);
    vec_free(&converter.columns);
    id_map_free(&converter.label_roles);
    vec_free(&converter.sample.frames);
    vec_free(&converter.locations);
    vec_free(&converter.values);
    return ok;
}

const struct source_format pprof_format = {.recognize = pprof_recognize,
                                           .open = open_pprof,
                                           .read_samples = spool_read_samples,
                                           .close = spool_close};
