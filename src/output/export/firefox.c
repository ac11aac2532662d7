#include "base/text.h"
#include "output/export/firefox_private.h"
#include "output/export/formats.h"

#include <inttypes.h>

// The profiler upgrades older versions as it loads them.
enum { GECKO_VERSION = 31, PROCESSED_VERSION = 55 };

// A thread under one name, with samples, markers or both.
struct track {
    struct thread thread;
    const struct sort_entry *samples;
    size_t sample_count;
    u32_vec markers;
};

struct tracks {
    VEC(struct track) list;
    struct id_map by_thread;
};

void firefox_time(struct firefox *firefox, const char *key, uint64_t ns)
{
    // Whole microseconds, and by hand, because printf would take most of the export's time.
    unsigned us = (unsigned)(ns % NS_PER_MS / 1000);
    json_unsigned(&firefox->json, key, ns / NS_PER_MS);
    putc_unlocked('.', firefox->json.out);
    for (unsigned unit = 100; unit; unit /= 10)
        putc_unlocked((int)('0' + us / unit % 10), firefox->json.out);
}

void firefox_string(struct firefox *firefox, const char *text)
{
    if (text)
        json_unsigned(&firefox->json, NULL, pool_id(&firefox->strings, text, strlen(text)));
    else
        json_null(&firefox->json, NULL);
}

void firefox_constant(struct firefox *firefox, const char *key, size_t length, const char *value)
{
    json_array (&firefox->json, key)
        for (size_t i = 0; i < length; i++) {
            if (i)
                putc_unlocked(',', firefox->json.out);
            fputs_unlocked(value, firefox->json.out);
        }
}

static void add_sampled_threads(struct tracks *tracks, const struct profile *profile,
                                const struct thread_samples *samples)
{
    for (size_t id = 0; id < profile->tables.threads.count; id++) {
        const struct thread *thread = &profile->tables.threads.items[id];
        size_t count = samples->starts[id + 1] - samples->starts[id];
        if (!count)
            continue;
        *id_map_slot(&tracks->by_thread, thread_key(thread)) = (uint32_t)tracks->list.count;
        vec_push(&tracks->list,
                 (struct track){*thread, samples->order + samples->starts[id], count});
    }
}

// Under a filter, a marker stays only where its thread has samples around it.
static struct track *track_of_marker(struct tracks *tracks, const struct profile *profile,
                                     const struct marker_event *marker)
{
    struct thread thread = thread_of_marker(profile, marker);
    uint32_t *id = id_map_slot(&tracks->by_thread, thread_key(&thread));
    if (*id == NO_ID && profile->is_filtered)
        return NULL;
    if (*id == NO_ID) {
        *id = (uint32_t)tracks->list.count;
        vec_push(&tracks->list, (struct track){.thread = thread});
    }
    struct track *track = &tracks->list.items[*id];
    if (profile->is_filtered && (marker->end_ns < track->samples[0].key ||
                                 marker->start_ns > track->samples[track->sample_count - 1].key))
        return NULL;
    return track;
}

static void add_markers(struct tracks *tracks, struct firefox *firefox)
{
    const struct event_log *log = firefox->profile->log;
    AUTO_FREE struct sort_entry *order =
        sorted_ids(id, log->markers.count, log->markers.items[id].start_ns);
    for (size_t i = 0; i < log->markers.count; i++) {
        struct track *track =
            track_of_marker(tracks, firefox->profile, &log->markers.items[order[i].id]);
        if (track) {
            vec_push(&track->markers, order[i].id);
            firefox->origin_ns = MIN(firefox->origin_ns, order[i].key);
            firefox->end_ns = MAX(firefox->end_ns, log->markers.items[order[i].id].end_ns);
        }
    }
}

struct id_turns {
    struct id_map by_owner, latest; // how many earlier owners the id had
};

// The profiler tells tasks apart by their ids alone, so an id that is used again, as after exec
// or under another name, gets a suffix.
static void put_task_id(struct json *json, const char *key, struct id_turns *turns, uint32_t id,
                        uint64_t owner)
{
    uint32_t *turn = id_map_slot(&turns->by_owner, hash_pair(id, owner));
    if (*turn == NO_ID)
        *turn = ++*id_map_slot(&turns->latest, id); // NO_ID wraps to 0
    AUTO_FREE char *text = *turn ? xasprintf("%" PRId32 ".%" PRIu32, (int32_t)id, *turn)
                                 : xasprintf("%" PRId32, (int32_t)id);
    json_string(json, key, text);
}

static void write_track(struct firefox *firefox, const struct track *track, struct id_turns *pids,
                        struct id_turns *tids)
{
    struct json *json = &firefox->json;
    const struct thread *thread = &track->thread;
    json_begin_object(json, NULL);
    json_string(json, "name", thread->name);
    json_string(json, "processName", thread->process_name);
    json_string(json, "processType", "default");
    json_bool(json, "isMainThread",
              thread->pid == thread->tid && thread->name == thread->process_name);
    put_task_id(json, "pid", pids, thread->pid, process_number(thread->process));
    put_task_id(json, "tid", tids, thread->tid, thread_key(thread));
    json_unsigned(json, "processStartupTime", 0);
    json_null(json, "processShutdownTime");
    json_unsigned(json, "registerTime", 0);
    json_null(json, "unregisterTime");
    firefox_constant(firefox, "pausedRanges", 0, "null");
    firefox_write_samples(firefox, track->samples, track->sample_count);
    firefox_write_markers(firefox, &track->markers);
    json_strings(json, "stringArray", &firefox->strings);
    json_end_object(json);
    pool_free(&firefox->strings);
}

static void write_threads(struct firefox *firefox)
{
    CLEANUP(thread_samples_free) struct thread_samples samples;
    thread_samples_init(&samples, firefox->profile);
    struct tracks tracks = {0};
    add_sampled_threads(&tracks, firefox->profile, &samples);
    add_markers(&tracks, firefox);
    struct id_turns turns[2] = {0};
    COLUMN(&firefox->json, "threads", tracks.list.count,
           write_track(firefox, &tracks.list.items[i], &turns[0], &turns[1]));
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        id_map_free(&turns[i].by_owner);
        id_map_free(&turns[i].latest);
    }
    vec_each (track, &tracks.list)
        vec_free(&track->markers);
    vec_free(&tracks.list);
    id_map_free(&tracks.by_thread);
}

static void write_lib(struct firefox *firefox, const struct module *module)
{
    // Breakpad reads the build id's start as a little-endian GUID, and adds an age of 0.
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    const struct module_identity *identity = module_identity(module);
    CLEANUP(buffer_free) struct buffer breakpad_id = {0};
    for (size_t i = 0; i < COUNT_OF(guid_order); i++)
        buffer_format(&breakpad_id, "%02X", identity->build_id.bytes[guid_order[i]]);
    buffer_append(&breakpad_id, "0");
    char text[BUILD_ID_TEXT_BYTES];
    struct json *json = &firefox->json;
    json_begin_object(json, NULL);
    json_string(json, "name", path_basename(identity->path));
    json_string(json, "path", identity->path);
    struct pdb_identity pdb;
    bool has_pdb = module_pdb(module, &pdb);
    json_string(json, "debugName", has_pdb ? pdb.name : path_basename(identity->path));
    json_string(json, "debugPath", has_pdb ? pdb.name : identity->path);
    json_string(json, "breakpadId", has_pdb ? pdb.id : buffer_text(&breakpad_id));
    json_string(json, "codeId",
                identity->build_id.size && !has_pdb ? build_id_text(&identity->build_id, text)
                                                    : NULL);
    json_string(json, "arch", architecture_name(firefox->profile->log->architecture));
    json_end_object(json);
}

static void write_category(struct json *json, const char *name, const char *colour)
{
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "color", colour);
    COLUMN(json, "subcategories", 1, json_string(json, NULL, "Other"));
    json_end_object(json);
}

static void write_categories(struct firefox *firefox)
{
    static const char *const colours[TIER_COUNT] = {
        [TIER_JIT] = "purple",          [TIER_INTERPRETER] = "red",
        [TIER_BASELINE] = "orange",     [TIER_MID] = "lightgreen",
        [TIER_OPTIMIZED] = "green",     [TIER_WASM_BASELINE] = "lightblue",
        [TIER_WASM_OPTIMIZED] = "blue", [TIER_STUB] = "darkgray",
        [TIER_REGEXP] = "magenta",      [TIER_NATIVE] = "yellow",
        [TIER_KERNEL] = "brown",
    };
    json_begin_array(&firefox->json, "categories");
    write_category(&firefox->json, "Other", "grey");
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        write_category(&firefox->json, tier_name(tier), colours[tier]);
    vec_each (name, &firefox->marker_categories.strings)
        write_category(&firefox->json, *name, "blue");
    json_end_array(&firefox->json);
}

static void write_meta(struct firefox *firefox)
{
    const struct event_log *log = firefox->profile->log;
    struct json *json = &firefox->json;
    json_begin_object(json, "meta");
    json_unsigned(json, "version", GECKO_VERSION);
    json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    firefox_time(firefox, "interval", firefox->interval_ns);
    firefox_time(firefox, "startTime",
                 log->wall_minus_clock_ns ? log->wall_minus_clock_ns + firefox->origin_ns : 0);
    // Else the profiler ends the profile with its last sample, and hides the markers after it.
    if (log->has_times) {
        firefox_time(firefox, "profilingStartTime", 0);
        firefox_time(firefox, "profilingEndTime",
                     firefox->end_ns - firefox->origin_ns + firefox->interval_ns);
    }
    json_string(json, "product", log->command ? log->command : "jitsight");
    json_string(json, "importedFrom", "jitsight " JITSIGHT_VERSION);
    json_unsigned(json, "processType", 0);
    json_unsigned(json, "stackwalk", 1);
    json_bool(json, "symbolicated", true);
    json_bool(json, "symbolicationNotSupported", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    if (firefox->has_cpu_time) {
        json_begin_object(json, "sampleUnits");
        json_string(json, "time", "ms");
        json_string(json, "eventDelay", "ms");
        json_string(json, "threadCPUDelta", "\u00b5s");
        json_end_object(json);
    }
    write_categories(firefox);
    firefox_write_schemas(firefox);
    json_end_object(json);
}

static uint64_t sampling_interval_ns(const struct profile *profile)
{
    const struct event_type *event = shown_event(profile);
    if (event_unit(event) == WEIGHT_NANOSECONDS && profile->sample_count)
        return profile->total_weight / profile->sample_count;
    return event && event->is_frequency && event->rate ? NS_PER_SECOND / event->rate : NS_PER_MS;
}

void write_firefox(FILE *out, const struct profile *profile)
{
    CLEANUP(pool_free) struct string_pool labels = {0};
    AUTO_FREE const char **label_of = label_functions(profile, LABEL_BESIDE_FILE, &labels);
    const struct event_type *event = shown_event(profile);
    struct firefox firefox = {.json.out = out,
                              .profile = profile,
                              .label_of = label_of,
                              .origin_ns = profile->tables.start_ns,
                              .end_ns = profile->tables.end_ns,
                              .interval_ns = MAX(sampling_interval_ns(profile), 1000),
                              .has_cpu_time = event_is_cpu_time(event) && profile->log->has_times,
                              .has_equal_weights = has_equal_weights(profile)};
    firefox.row_of_stack = xcalloc(profile->tables.stacks.count, sizeof(uint32_t));
    firefox.row_of_frame = xcalloc(profile->frames.count, sizeof(uint32_t));
    firefox.row_of_function = xcalloc(profile->functions.count, sizeof(uint32_t));
    json_begin_object(&firefox.json, NULL);
    write_threads(&firefox); // first, since it finds out what the others list
    COLUMN(
        &firefox.json, "libs", firefox.libs.entries.count,
        write_lib(&firefox, (const struct module *)(uintptr_t)firefox.libs.entries.items[i].key));
    write_meta(&firefox);
    json_end_object(&firefox.json);
    free(firefox.row_of_stack);
    free(firefox.row_of_frame);
    free(firefox.row_of_function);
    id_map_free(&firefox.libs);
    pool_free(&firefox.marker_categories);
    pool_free(&firefox.schema_shapes);
    vec_free(&firefox.schemas);
}
