// A JFR file, from the JDK's recorder or from async-profiler: chunks, one after another.
#include "base/text.h"
#include "event/hooked.h"
#include "format/jfr/stacks.h"

#include <math.h>

// Times count from before the first chunk, since an event may have begun earlier.
#define ORIGIN_NS (1000000 * NS_PER_SECOND)
// async-profiler's, where its settings say 0.
#define CPU_INTERVAL_NS (10 * NS_PER_MS)
#define WALL_INTERVAL_NS (50 * NS_PER_MS)

// Our events. The first that has samples is the one shown.
enum event {
    CPU_TIME,
    CPU,
    COUNTER, // async-profiler's other events, and samples of an unknown period
    WALL,
    ALLOC,
    ALLOC_TLAB,
    LIVE,
    MALLOC,
    LOCK,
    PARK,
    NATIVE,
    EVENT_COUNT,
};

static const struct {
    const char *name;
    enum weight_unit unit;
} events[EVENT_COUNT] = {
    [CPU_TIME] = {"cpu-time", WEIGHT_NANOSECONDS}, [CPU] = {"cpu", WEIGHT_NANOSECONDS},
    [COUNTER] = {"samples", WEIGHT_COUNT},         [WALL] = {WALL_CLOCK_EVENT, WEIGHT_NANOSECONDS},
    [ALLOC] = {ALLOC_EVENT, WEIGHT_BYTES},         [ALLOC_TLAB] = {"alloc-tlab", WEIGHT_BYTES},
    [LIVE] = {LIVE_EVENT, WEIGHT_BYTES},           [MALLOC] = {"malloc", WEIGHT_BYTES},
    [LOCK] = {LOCK_EVENT, WEIGHT_NANOSECONDS},     [PARK] = {"park", WEIGHT_NANOSECONDS},
    [NATIVE] = {"native", WEIGHT_COUNT},
};

// What a class's events are to us.
enum use { UNUSED, SETTING, JVM, LOST, EXECUTION, SLEEPING, AS_EVENT /* plus an event */ };

static const struct {
    const char *name;
    uint32_t use;
} uses[] = {
    {"jdk.ActiveSetting", SETTING},
    {"jdk.JVMInformation", JVM},
    {"jdk.CPUTimeSamplesLost", LOST},
    {"jdk.ExecutionSample", EXECUTION},
    {"profiler.WallClockSleeping", SLEEPING},
    {"profiler.WallClockSample", AS_EVENT + WALL},
    {"jdk.CPUTimeSample", AS_EVENT + CPU_TIME},
    {"jdk.NativeMethodSample", AS_EVENT + NATIVE},
    {"jdk.ObjectAllocationSample", AS_EVENT + ALLOC},
    {"jdk.ObjectAllocationInNewTLAB", AS_EVENT + ALLOC_TLAB},
    {"jdk.ObjectAllocationOutsideTLAB", AS_EVENT + ALLOC_TLAB},
    {"profiler.LiveObject", AS_EVENT + LIVE},
    {"profiler.Malloc", AS_EVENT + MALLOC},
    {"jdk.JavaMonitorEnter", AS_EVENT + LOCK},
    {"jdk.ThreadPark", AS_EVENT + PARK},
};

// They hold until others are given: async-profiler writes them in its first chunk only.
struct settings {
    const char *event;       // async-profiler's; NULL for the JDK's recorder
    uint64_t interval, wall; // 0 if untold
    bool has_wall;           // beside another event
};

struct converter {
    struct source *source;
    struct importer importer;
    struct jfr_chunk chunk;
    struct jfr_stacks stacks;
    struct settings settings;
    const char *counter_name;
    bool has_samples[EVENT_COUNT];
    bool has_allocation_samples; // so the chunk's TLAB events would count the same bytes again
    uint32_t pid;
    uint64_t chunk_start_ns;
    struct buffer key, text;
};

// The JDK writes "20 ms", and async-profiler a bare number. 0 if it is neither.
static uint64_t parse_period(const char *text)
{
    char *unit;
    uint64_t number = strtoull(text, &unit, 10);
    unit += strspn(unit, " ");
    uint64_t scale = !*unit || text_equal(unit, "ns") ? 1
                     : text_equal(unit, "us")         ? 1000
                     : text_equal(unit, "ms")         ? NS_PER_MS
                     : text_equal(unit, "s")          ? NS_PER_SECOND
                                                      : 0;
    return number <= UINT32_MAX ? number * scale : 0;
}

static void read_setting(struct converter *converter, const struct jfr_object *setting)
{
    struct jfr_chunk *chunk = &converter->chunk;
    struct settings *settings = &converter->settings;
    uint32_t index = id_map_get(&chunk->class_indexes, setting->fields[FIELD_ID].number);
    const char *class = index == NO_ID ? "" : chunk->classes.items[index].name;
    bool is_of_samples = text_equal(class, "jdk.ExecutionSample");
    if (!is_of_samples && !text_equal(class, "jdk.ActiveRecording"))
        return;
    const char *name = jfr_text(chunk, setting->fields[FIELD_NAME], &converter->key);
    const char *value = jfr_text(chunk, setting->fields[FIELD_VALUE], &converter->text);
    if (!is_of_samples && text_equal(name, "event")) {
        *settings = (struct settings){import_text(&converter->importer, value, strlen(value))};
    } else if (is_of_samples && text_equal(name, "period") && parse_period(value)) {
        *settings = (struct settings){.interval = parse_period(value)};
    } else if (is_of_samples && text_equal(name, "interval")) {
        settings->interval = parse_period(value);
    } else if (is_of_samples && text_equal(name, "wall")) {
        settings->wall = parse_period(value);
        settings->has_wall = true;
    }
}

static uint64_t ns_after(const struct jfr_chunk *chunk, uint64_t ticks, uint64_t zero_ns)
{
    double ns = (double)(int64_t)ticks * (1e9 / (double)chunk->ticks_per_second);
    return (uint64_t)MAX(0, (int64_t)zero_ns + llrint(MAX(-0x1p60, MIN(ns, 0x1p60))));
}

static uint32_t thread_of(struct converter *converter, struct jfr_value value)
{
    struct jfr_chunk *chunk = &converter->chunk;
    struct jfr_constant *constant = jfr_constant_of(chunk, value);
    if (constant && constant->made < converter->importer.spool->threads.count)
        return constant->made;
    struct jfr_object thread;
    jfr_follow(chunk, value, &thread);
    const char *name = jfr_text(chunk, thread.fields[FIELD_NAME], &converter->text);
    if (!*name)
        name = jfr_text(chunk, thread.fields[FIELD_OS_NAME], &converter->text);
    uint32_t id = import_thread(
        &converter->importer, converter->pid, thread.fields[FIELD_ID].number & INT32_MAX,
        import_text(&converter->importer, name, strlen(name)), converter->chunk_start_ns);
    return constant ? (constant->made = id) : id;
}

static bool is_one_of(const char *text, const char *const *list)
{
    while (*list && !text_equal(text, *list))
        list++;
    return *list;
}

// async-profiler uses this one class for whatever it samples.
static enum event event_of_execution(const struct settings *settings, const char *state)
{
    static const char *const clocks[] = {"cpu", "cpu-clock", "itimer", "ctimer", NULL};
    if (settings->event ? text_equal(settings->event, "wall") : settings->has_wall)
        return WALL;
    if (!settings->event)
        return settings->interval ? CPU : COUNTER;
    if (settings->has_wall && !text_equal(state, "STATE_DEFAULT"))
        return WALL;
    return is_one_of(settings->event, clocks) ? CPU : COUNTER;
}

static uint64_t wall_interval(const struct settings *settings)
{
    uint64_t given = settings->has_wall ? settings->wall : settings->interval;
    return given ? given : WALL_INTERVAL_NS;
}

static uint64_t weight_of(const struct converter *converter, enum event event,
                          const struct jfr_object *object)
{
    const struct settings *settings = &converter->settings;
    const struct jfr_value *fields = object->fields;
    if (events[event].unit == WEIGHT_BYTES) {
        // The object that opens a new buffer stands for all that will fill it.
        uint64_t bytes =
            fields[fields[FIELD_TLAB_SIZE].number ? FIELD_TLAB_SIZE : FIELD_SIZE].number;
        return bytes <= INT64_MAX ? bytes : 0;
    }
    switch (event) {
    case CPU:
        return settings->interval ? settings->interval : CPU_INTERVAL_NS;
    case WALL:
        return wall_interval(settings);
    case COUNTER:
        return MAX(settings->interval, 1);
    case NATIVE:
        return 1;
    default:
        return ns_after(&converter->chunk, fields[FIELD_DURATION].number, 0);
    }
}

static void read_sample(struct converter *converter, uint32_t use, const struct jfr_object *object)
{
    struct jfr_chunk *chunk = &converter->chunk;
    const struct jfr_value *fields = object->fields;
    const char *state = jfr_text(chunk, fields[FIELD_STATE], &converter->key);
    enum event event = use == EXECUTION  ? event_of_execution(&converter->settings, state)
                       : use == SLEEPING ? WALL
                                         : use - AS_EVENT;
    if (event == ALLOC_TLAB && !converter->has_allocation_samples)
        event = ALLOC;
    if (event == COUNTER && !converter->counter_name)
        converter->counter_name = converter->settings.event;
    struct spooled_sample sample = {
        .time_ns = ns_after(chunk, fields[FIELD_START_TIME].number - chunk->start_ticks,
                            converter->chunk_start_ns),
        .count = event == WALL ? MAX(fields[FIELD_SAMPLES].number & INT32_MAX, 1) : 1,
        .type = event,
        .object_type = jfr_object_type(&converter->stacks, fields[FIELD_OBJECT_CLASS]),
        .is_blocked = use == SLEEPING || event == LOCK || event == PARK ||
                      (event == WALL && text_equal(state, "STATE_SLEEPING")),
        .thread = thread_of(converter, fields[FIELD_THREAD])};
    if (__builtin_mul_overflow(weight_of(converter, event, object), sample.count, &sample.period))
        jfr_fail(chunk, fields[FIELD_SAMPLES].at, "a sample weighs more than 2^64");
    jfr_set_stack(&converter->stacks, fields[FIELD_STACK_TRACE], &sample);
    if (chunk->fault)
        return;
    converter->has_samples[event] = true;
    converter->source->end_ns = MAX(converter->source->end_ns, sample.time_ns);
    spool_add(converter->importer.spool, &sample);
}

static void read_description(struct converter *converter, struct jfr_event *event)
{
    struct jfr_object object;
    if (!jfr_read_object(&converter->chunk, event->class, &event->body, &object))
        return;
    if (event->class->use == SETTING)
        read_setting(converter, &object);
    else if (event->class->use == LOST)
        converter->source->log.lost_samples += object.fields[FIELD_SAMPLES].number & INT32_MAX;
    else
        converter->pid = object.fields[FIELD_ID].number & INT32_MAX;
}

// Constants and settings may come after the samples that need them.
static void read_all_but_samples(struct converter *converter)
{
    struct jfr_chunk *chunk = &converter->chunk;
    AUTO_VEC VEC(struct jfr_event) descriptions = {0};
    struct cursor c = chunk->bytes;
    struct jfr_event event;
    for (size_t released = c.pos; jfr_next_event(chunk, &c, &event);) {
        if (event.class_id == JFR_CHECKPOINT)
            jfr_read_checkpoint(chunk, event.body);
        else if (event.class && event.class->use && event.class->use < EXECUTION)
            vec_push(&descriptions, event);
        release_read_pages(&converter->source->file, &released, c.pos);
    }
    vec_each (description, &descriptions)
        read_description(converter, description);
}

static void read_chunk(struct converter *converter)
{
    struct jfr_chunk *chunk = &converter->chunk;
    struct event_log *log = &converter->source->log;
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        struct jfr_class *class = jfr_class_named(chunk, uses[i].name);
        if (class)
            class->use = uses[i].use;
    }
    converter->has_allocation_samples = jfr_class_named(chunk, "jdk.ObjectAllocationSample");
    if (!log->has_times)
        log->wall_minus_clock_ns = subtract_saturating(chunk->start_ns, ORIGIN_NS);
    log->has_times = true;
    converter->chunk_start_ns =
        MIN(subtract_saturating(chunk->start_ns, log->wall_minus_clock_ns), UINT64_C(1) << 61);
    read_all_but_samples(converter);
    if (converter->pid)
        import_thread(&converter->importer, converter->pid, converter->pid,
                      pool_text(&log->strings, "java"), converter->chunk_start_ns);
    jfr_stacks_begin(&converter->stacks);
    struct cursor c = chunk->bytes;
    struct jfr_event event;
    struct jfr_object object;
    for (size_t released = c.pos; jfr_next_event(chunk, &c, &event);) {
        if (event.class && event.class->use >= EXECUTION &&
            jfr_read_object(chunk, event.class, &event.body, &object))
            read_sample(converter, event.class->use, &object);
        release_read_pages(&converter->source->file, &released, c.pos);
    }
}

// Chunks stand alone, so what came before a damaged one is kept.
static bool read_chunks(struct converter *converter, struct error *err)
{
    struct source *source = converter->source;
    struct jfr_chunk *chunk = &converter->chunk;
    for (size_t at = 0; at < source->file.size && !chunk->fault; at = chunk->bytes.end) {
        *chunk = (struct jfr_chunk){0};
        if (jfr_chunk_open(chunk, &source->file, at))
            read_chunk(converter);
        mapped_file_release(&source->file, at, chunk->bytes.end);
        jfr_chunk_free(chunk);
    }
    if (!chunk->fault)
        return true;
    if (!source->end_ns)
        return fail_at(err, ERR_MALFORMED, source->name, chunk->fault_at, "%s", chunk->fault);
    warn_of_damage(source, "%s: offset 0x%zx: %s; the rest is skipped", source->name,
                   chunk->fault_at, chunk->fault);
    return true;
}

// Where async-profiler's chunks are joined with the JDK's, only the later ones tell the process.
static void complete_pids(struct converter *converter)
{
    vec_each (thread, &converter->importer.spool->threads)
        thread->pid = thread->pid ? thread->pid : converter->pid;
    vec_each (change, &converter->source->log.changes)
        change->pid = change->pid ? change->pid : converter->pid;
}

// Those that we record too are the same events, so that `merge` adds them up.
static uint32_t add_event_type(struct importer *importer, enum event event, const char *name)
{
    uint32_t index = import_event_type(importer, name, events[event].unit, event <= CPU);
    struct event_type *type = &importer->log->types.items[index];
    if (event == ALLOC || event == LIVE || event == LOCK) {
        *type = hooked_event_type(type->name);
        type->has_stacks = true;
    }
    return index;
}

static void add_event_types(struct converter *converter)
{
    struct importer *importer = &converter->importer;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        const char *name = event == COUNTER && converter->counter_name ? converter->counter_name
                                                                       : events[event].name;
        vec_push(&importer->spool->types,
                 converter->has_samples[event] ? add_event_type(importer, event, name) : NO_ID);
    }
    if (!importer->log->types.count)
        import_event_type(importer, events[CPU].name, events[CPU].unit, true);
}

static bool open_jfr(struct source *source, struct error *err)
{
    struct converter converter = {.source = source,
                                  .importer = {&source->log, spool_create(source)}};
    converter.stacks = (struct jfr_stacks){&converter.chunk, &converter.importer};
    bool ok = read_chunks(&converter, err);
    complete_pids(&converter);
    add_event_types(&converter);
    jfr_stacks_free(&converter.stacks);
    importer_free(&converter.importer);
    buffer_free(&converter.key);
    buffer_free(&converter.text);
    return ok && spool_finish(source, err);
}

const struct source_format jfr_format = {.recognize = jfr_has_magic,
                                         .open = open_jfr,
                                         .read_samples = spool_read_samples,
                                         .close = spool_close};
