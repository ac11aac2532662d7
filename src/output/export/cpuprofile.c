// The format has one thread, and a sample in it lasts until the next. So threads follow one
// another, each under a node of its own, and samples follow without gaps.
#include "base/map.h"
#include "output/export/export.h"
#include "output/export/formats.h"
#include "output/json.h"

#include <inttypes.h>
#include <math.h>

// A counted sample is written that many times, up to about this many in all.
enum { MAX_REPEATS = 4000000, UNTIMED_SAMPLE_US = 1000 };

struct node {
    uint32_t function; // or NO_ID for the root and for a thread
    uint32_t thread;
    uint32_t first_child, next_sibling, first_line; // or NO_ID
    uint64_t hits;
};

struct line_ticks {
    uint32_t line, next;
    uint64_t ticks;
};

struct writer {
    const struct profile *profile;
    struct json json;
    VEC(struct node) nodes;
    VEC(struct line_ticks) lines;
    struct id_map children, line_ids; // by node, and function or line
    struct id_map leaves;             // by stack and thread
    struct thread_samples samples;
    uint64_t samples_per_repeat;
    bool has_threads;
};

static uint32_t child_of(struct writer *writer, uint32_t parent, uint32_t function, uint32_t thread)
{
    uint32_t id = 1 + id_map_number(&writer->children,
                                    key_of_pair(parent, function == NO_ID ? thread : function));
    if (id == writer->nodes.count) {
        vec_push(&writer->nodes, (struct node){function, thread, NO_ID,
                                               writer->nodes.items[parent].first_child, NO_ID});
        writer->nodes.items[parent].first_child = id;
    }
    return id;
}

static uint32_t node_of(struct writer *writer, const struct sample *sample)
{
    const struct profile *profile = writer->profile;
    uint32_t *node = id_map_slot(&writer->leaves, key_of_pair(sample->stack, sample->thread));
    if (*node != NO_ID)
        return *node;
    *node = writer->has_threads ? child_of(writer, 0, NO_ID, sample->thread) : 0;
    for (struct frame_walk walk = frames_from_root(profile, sample->stack);
         next_frame(profile, &walk);)
        *node = child_of(writer, *node, profile->frames.items[walk.frame].function, sample->thread);
    return *node;
}

static uint64_t repeats_of(const struct writer *writer, const struct sample *sample)
{
    return MAX(sample->count / writer->samples_per_repeat, 1);
}

static void count_sample(struct writer *writer, const struct sample *sample)
{
    const struct profile *profile = writer->profile;
    uint32_t id = node_of(writer, sample);
    struct node *node = &writer->nodes.items[id];
    node->hits += repeats_of(writer, sample);
    // A line has no file of its own there.
    const struct frame *frame = &profile->frames.items[sample_leaf(profile, sample)->first_frame];
    if (!frame->line || frame->file != profile->functions.items[frame->function].file)
        return;
    uint32_t line = id_map_number(&writer->line_ids, key_of_pair(id, frame->line));
    if (line == writer->lines.count) {
        vec_push(&writer->lines, (struct line_ticks){frame->line, node->first_line});
        node->first_line = line;
    }
    writer->lines.items[line].ticks += repeats_of(writer, sample);
}

static void write_call_frame(struct writer *writer, const struct node *node, const char **label_of,
                             struct id_map *scripts)
{
    const struct profile *profile = writer->profile;
    struct json *json = &writer->json;
    struct function function = {.name = "(root)"};
    AUTO_FREE char *thread_name = NULL;
    if (node->function != NO_ID) {
        function = profile->functions.items[node->function];
        function.name = label_of[node->function];
    } else if (node != writer->nodes.items) {
        const struct thread *thread = &profile->tables.threads.items[node->thread];
        function.name = thread_name =
            xasprintf("%s (pid %" PRId32 ", tid %" PRId32 ")", thread->name, (int32_t)thread->pid,
                      (int32_t)thread->tid);
    }
    bool has_binary = function.library && *function.library != '[';
    const char *url = function.file ? function.file : has_binary ? function.library : NULL;
    char script[sizeof "4294967295"];
    snprintf(script, sizeof script, "%" PRIu32,
             url ? id_map_number(scripts, (uintptr_t)url) + 1 : 0);
    json_object (json, "callFrame") {
        json_string(json, "functionName", function.name);
        json_string(json, "scriptId", script);
        json_string(json, "url", url ? url : "");
        json_signed(json, "lineNumber", (int64_t)function.line - 1);
        json_signed(json, "columnNumber", (int64_t)function.column - 1);
    }
}

static void write_nodes(struct writer *writer)
{
    struct json *json = &writer->json;
    CLEANUP(pool_free) struct string_pool labels = {0};
    CLEANUP(id_map_free) struct id_map scripts = {0};
    AUTO_FREE const char **label_of = label_functions(writer->profile, LABEL_BESIDE_FILE, &labels);
    json_each_object (json, "nodes", node, &writer->nodes) {
        json_unsigned(json, "id", (size_t)(node - writer->nodes.items) + 1);
        write_call_frame(writer, node, label_of, &scripts);
        json_unsigned(json, "hitCount", node->hits);
        json_array (json, "children")
            for (uint32_t id = node->first_child; id != NO_ID;
                 id = writer->nodes.items[id].next_sibling)
                json_unsigned(json, NULL, id + 1);
        if (node->first_line == NO_ID)
            continue;
        json_array (json, "positionTicks")
            for (uint32_t id = node->first_line; id != NO_ID; id = writer->lines.items[id].next)
                json_object (json, NULL) {
                    json_unsigned(json, "line", writer->lines.items[id].line);
                    json_unsigned(json, "ticks", writer->lines.items[id].ticks);
                }
    }
}

static const struct sample *sample_in_order(const struct writer *writer, size_t index)
{
    return &writer->profile->tables.samples.items[writer->samples.order[index].id];
}

// Returns the time at which the last sample ends.
static uint64_t write_time_deltas(struct writer *writer, uint64_t repeats)
{
    const struct profile *profile = writer->profile;
    double us_per_weight =
        event_unit(shown_event(profile)) == WEIGHT_NANOSECONDS
            ? 1e-3
            : (double)repeats * UNTIMED_SAMPLE_US / (double)MAX(profile->total_weight, 1);
    double now_us = 0;
    uint64_t written_us = 0;
    json_array (&writer->json, "timeDeltas")
        for (size_t i = 0; i < profile->tables.samples.count; i++) {
            const struct sample *sample = sample_in_order(writer, i);
            for (uint64_t n = repeats_of(writer, sample), left = n; left; left--) {
                json_unsigned(&writer->json, NULL, (uint64_t)round(now_us) - written_us);
                written_us = (uint64_t)round(now_us);
                now_us = MIN(now_us + (double)sample->weight * us_per_weight / (double)n, 0x1p53);
            }
        }
    return (uint64_t)round(now_us);
}

void write_cpuprofile(FILE *out, const struct profile *profile)
{
    const struct sample_tables *tables = &profile->tables;
    struct writer writer = {
        .profile = profile,
        .json.out = out,
        .samples_per_repeat =
            (profile->sample_count - MIN(profile->sample_count, tables->samples.count)) /
                MAX_REPEATS +
            1,
        .has_threads = vec_find(sample, &tables->samples,
                                sample->thread != tables->samples.items->thread) != NULL};
    thread_samples_init(&writer.samples, profile);
    vec_push(&writer.nodes, (struct node){NO_ID, 0, NO_ID, NO_ID, NO_ID});
    vec_each (sample, &tables->samples)
        count_sample(&writer, sample);

    struct json *json = &writer.json;
    json_begin_object(json, NULL);
    json_string(json, "exporter", "jitsight@" JITSIGHT_VERSION);
    write_nodes(&writer);
    uint64_t repeats = 0;
    json_array (json, "samples")
        for (size_t i = 0; i < tables->samples.count; i++) {
            const struct sample *sample = sample_in_order(&writer, i);
            uint32_t node = node_of(&writer, sample);
            for (uint64_t left = repeats_of(&writer, sample); left; left--, repeats++)
                json_unsigned(json, NULL, node + 1);
        }
    json_unsigned(json, "startTime", 0);
    json_unsigned(json, "endTime", write_time_deltas(&writer, repeats));
    json_end_object(json);

    thread_samples_free(&writer.samples);
    vec_free(&writer.nodes);
    vec_free(&writer.lines);
    id_map_free(&writer.children);
    id_map_free(&writer.line_ids);
    id_map_free(&writer.leaves);
}
