// A .cpuprofile: the call tree of one JavaScript thread, and which node ran at each sample.
#include "base/search.h"
#include "format/cpuprofile/document.h"
#include "format/cpuprofile/frames.h"

#include <inttypes.h>

// Times count from here, since a first sample may come just before the start.
#define ORIGIN_NS NS_PER_SECOND
#define NS_PER_US UINT64_C(1000)
#define MAX_LENGTH_US (INT64_C(1) << 46)
#define YEAR_2001_US 1e15

struct node_state {
    uint32_t call;  // 0 until it is imported
    uint32_t taken; // of its samples
    bool is_on_path;
};

struct converter {
    struct source *source;
    struct importer importer;
    struct cpuprofile profile;
    struct id_map node_of_id;
    struct node_state *states;
    struct spooled_sample sample;
    double start_us, length_us;
    bool tells_sampled_lines; // in place of the lines at which functions start
};

static bool link_nodes(struct converter *converter, struct error *err)
{
    struct cpuprofile *profile = &converter->profile;
    const char *name = converter->source->name;
    if (!profile->nodes.count)
        return fail(err, ERR_MALFORMED, "%s: is JSON, but lacks a .cpuprofile's nodes or head",
                    name);
    vec_each (node, &profile->nodes) {
        if (!node->has_id)
            continue;
        uint32_t *index = id_map_slot(&converter->node_of_id, (uint64_t)node->id);
        if (*index != NO_ID)
            return fail_at(err, ERR_MALFORMED, name, node->offset,
                           "a second node has the id %" PRId64, node->id);
        *index = (uint32_t)(node - profile->nodes.items);
    }
    vec_each (node, &profile->nodes)
        if (node->has_parent_id)
            node->parent = id_map_get(&converter->node_of_id, (uint64_t)node->parent_id);
    vec_each (link, &profile->links) {
        uint32_t child = id_map_get(&converter->node_of_id, (uint64_t)link->child_id);
        if (child == NO_ID)
            continue;
        struct profile_node *node = &profile->nodes.items[child];
        if (node->parent != NO_ID && node->parent != link->parent)
            return fail_at(err, ERR_MALFORMED, name, node->offset,
                           "node %" PRId64 " has two parents", node->id);
        node->parent = link->parent;
    }
    return true;
}

static uint32_t counted_from_one(const struct converter *converter, int64_t number)
{
    number += !converter->profile.is_old_layout && !converter->tells_sampled_lines;
    return number > 0 && number <= INT32_MAX ? (uint32_t)number : 0;
}

static uint32_t frame_of_node(struct converter *converter, const struct profile_node *node)
{
    struct named_frame frame = {.symbol = node->name,
                                .file = node->url,
                                .start_line = counted_from_one(converter, node->line),
                                .start_column = counted_from_one(converter, node->column),
                                .outer = NO_ID};
    describe_script_frame(&frame, node->line >= 0, &converter->source->log.strings);
    if (converter->tells_sampled_lines) {
        frame.line = frame.start_line;
        frame.start_line = frame.start_column = 0;
    }
    return import_frame(&converter->importer, &frame);
}

// The root is no caller, but may have samples of its own.
static uint32_t call_of_parent(const struct converter *converter, const struct profile_node *node)
{
    if (node->parent == NO_ID)
        return 0;
    const struct profile_node *parent = &converter->profile.nodes.items[node->parent];
    bool is_root = parent->parent == NO_ID && !parent->url &&
                   (!parent->name || !strcmp(parent->name, "(root)"));
    return is_root ? 0 : converter->states[node->parent].call;
}

static bool import_tree(struct converter *converter, struct error *err)
{
    const struct profile_node *nodes = converter->profile.nodes.items;
    struct node_state *states = converter->states;
    AUTO_VEC u32_vec path = {0};
    for (uint32_t first = 0; first < converter->profile.nodes.count; first++) {
        for (uint32_t at = first; at != NO_ID && !states[at].call; at = nodes[at].parent) {
            if (states[at].is_on_path)
                return fail_at(err, ERR_MALFORMED, converter->source->name, nodes[at].offset,
                               "node %" PRId64 " is its own ancestor", nodes[at].id);
            states[at].is_on_path = true;
            vec_push(&path, at);
        }
        for (; path.count; path.count--) {
            const struct profile_node *node = &nodes[vec_last(&path)];
            states[vec_last(&path)].call =
                import_call(&converter->importer, frame_of_node(converter, node),
                            call_of_parent(converter, node));
            struct line_ticks *lines = converter->profile.lines.items;
            for (uint32_t i = 1; i < node->line_count; i++)
                lines[node->first_line + i].ticks += lines[node->first_line + i - 1].ticks;
        }
    }
    return true;
}

// A node tells only how many of its samples each line had; by now, as running sums. A stride that
// is a large prime deals out each tick once, and spreads the lines evenly over time.
static uint32_t next_line(struct converter *converter, uint32_t index)
{
    const struct profile_node *node = &converter->profile.nodes.items[index];
    const struct line_ticks *lines = converter->profile.lines.items + node->first_line;
    uint64_t total = MAX(lines[node->line_count - 1].ticks, MAX(node->hit_count, 1u));
    uint64_t tick = converter->states[index].taken++ * UINT64_C(2654435761) % total;
    size_t found = count_before(i, node->line_count, lines[i].ticks <= tick);
    return found < node->line_count ? lines[found].line : 0;
}

static void set_stack(struct converter *converter, uint32_t index, uint32_t line)
{
    struct importer *importer = &converter->importer;
    struct spooled_call call = importer->spool->calls.items[converter->states[index].call - 1];
    if (line) {
        struct named_frame frame = importer->log->named_frames.items[call.frame];
        frame.line = line;
        call.frame = import_frame(importer, &frame);
    }
    converter->sample.frames.count = 0;
    vec_push(&converter->sample.frames, call.frame);
    converter->sample.call = call.caller;
}

struct sample_clock {
    struct cursor steps;
    uint64_t written_us, latest_ns;
};

// Steps may go back a little, as when the engine adds a sample of its own.
static uint64_t next_time_ns(struct sample_clock *clock)
{
    clock->written_us += cursor_varint(&clock->steps);
    int64_t since_zero_us = (int64_t)(clock->written_us + ORIGIN_NS / NS_PER_US);
    uint64_t time_ns = (uint64_t)MAX(1, MIN(since_zero_us, MAX_LENGTH_US)) * NS_PER_US;
    return clock->latest_ns = MAX(clock->latest_ns, time_ns);
}

// As in DevTools, a sample lasts until the next.
static void import_samples(struct converter *converter)
{
    const struct cpuprofile *profile = &converter->profile;
    struct source *source = converter->source;
    struct spooled_sample *sample = &converter->sample;
    struct cursor ids = cursor_over(profile->samples.items, profile->samples.count, false);
    struct sample_clock clock = {
        cursor_over(profile->time_steps_us.items, profile->time_steps_us.count, false),
        .written_us = profile->has_timestamps ? -(uint64_t)converter->start_us : 0};
    uint64_t first_ns = next_time_ns(&clock), until_ns = first_ns, strays = 0;
    uint64_t even_ns = (uint64_t)converter->length_us * NS_PER_US / profile->sample_count;
    for (uint64_t i = 0; i < profile->sample_count; i++) {
        sample->time_ns = until_ns;
        if (source->log.has_times && i + 1 < profile->time_count)
            until_ns = next_time_ns(&clock);
        else
            until_ns += MAX(source->log.has_times && i ? (until_ns - first_ns) / i : even_ns, 1);
        sample->period = until_ns - sample->time_ns;
        uint32_t index = id_map_get(&converter->node_of_id, cursor_varint(&ids));
        strays += index == NO_ID;
        if (index == NO_ID)
            continue;
        set_stack(converter, index,
                  profile->nodes.items[index].line_count ? next_line(converter, index) : 0);
        spool_add(source->reader, sample);
    }
    source->end_ns = sample->time_ns;
    if (strays)
        warn_of_damage(source,
                       "%s: %" PRIu64 " samples are of nodes that it lacks, and were skipped",
                       source->name, strays);
}

static void add_hits(struct converter *converter, uint32_t index, uint32_t line, uint32_t count,
                     uint64_t each_ns)
{
    set_stack(converter, index, line);
    converter->sample.count = count;
    converter->sample.period = count * each_ns;
    if (count)
        spool_add(converter->source->reader, &converter->sample);
}

static void import_hit_counts(struct converter *converter)
{
    const struct cpuprofile *profile = &converter->profile;
    uint64_t total = 0;
    vec_each (node, &profile->nodes)
        total += node->hit_count;
    uint64_t each_ns = MAX((uint64_t)converter->length_us * NS_PER_US / MAX(total, 1), 1);
    for (uint32_t index = 0; index < profile->nodes.count; index++) {
        const struct profile_node *node = &profile->nodes.items[index];
        uint32_t done = 0;
        for (uint32_t i = node->first_line; i < node->first_line + node->line_count; i++) {
            uint32_t sum = (uint32_t)MIN(profile->lines.items[i].ticks, node->hit_count);
            add_hits(converter, index, profile->lines.items[i].line, sum - done, each_ns);
            done = sum;
        }
        add_hits(converter, index, 0, node->hit_count - done, each_ns);
    }
}

static void describe_run(struct converter *converter)
{
    const struct cpuprofile *profile = &converter->profile;
    struct event_log *log = &converter->source->log;
    double scale = profile->is_old_layout ? 1e6 : 1;
    converter->start_us = MAX(0.0, MIN(profile->start_time * scale, 0x1p53));
    converter->length_us =
        MAX(0.0, MIN(profile->end_time * scale - converter->start_us, (double)MAX_LENGTH_US));
    log->has_times = profile->sample_count && profile->time_count >= profile->sample_count;
    if (profile->time_count && profile->time_count < profile->sample_count)
        warn_of(converter->source->warnings,
                "%s: has fewer times than samples, so all samples weigh the same",
                converter->source->name);
    if (converter->start_us > YEAR_2001_US) {
        log->wall_minus_clock_ns = (uint64_t)converter->start_us * NS_PER_US - ORIGIN_NS;
        // Bun's do. It alone counts from 1970 in this layout, and such files have no ticks.
        converter->tells_sampled_lines = !profile->is_old_layout && !profile->lines.count;
    }
    // The thread is sampled whether it runs or waits.
    bool has_weights = log->has_times || converter->length_us >= 1;
    import_event_type(&converter->importer, has_weights ? WALL_CLOCK_EVENT : "samples",
                      has_weights ? WEIGHT_NANOSECONDS : WEIGHT_COUNT, false);
    import_thread(&converter->importer, 0, 0, NULL, 0);
}

static bool convert(struct converter *converter, struct error *err)
{
    if (!cpuprofile_parse(converter->source, &converter->importer, &converter->profile, err) ||
        !link_nodes(converter, err))
        return false;
    describe_run(converter);
    converter->states = xcalloc(converter->profile.nodes.count, sizeof *converter->states);
    if (!import_tree(converter, err))
        return false;
    if (converter->profile.sample_count)
        import_samples(converter);
    else
        import_hit_counts(converter);
    return spool_finish(converter->source, err);
}

static bool open_cpuprofile(struct source *source, struct error *err)
{
    struct converter converter = {
        .source = source, .importer = {&source->log, spool_create(source)}, .sample.count = 1};
    bool ok = convert(&converter, err);
    importer_free(&converter.importer);
    cpuprofile_free(&converter.profile);
    id_map_free(&converter.node_of_id);
    free(converter.states);
    vec_free(&converter.sample.frames);
    return ok;
}

const struct source_format cpuprofile_format = {.recognize = cpuprofile_recognize,
                                                .open = open_cpuprofile,
                                                .read_samples = spool_read_samples,
                                                .close = spool_close};
