// The page's threads, samples and markers, and the places that its heatmap shows. Times are whole
// microseconds from the first sample, which is where `--time` counts from.
#include "analysis/heatmap/targets.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "output/redact.h"
#include "output/viewer/page.h"
#include "profile/names.h"

#include <inttypes.h>

enum { NS_PER_TICK = 1000, MAX_MARKERS = 200000, PAGE_BYTES = 4096 };

enum { SAMPLE_STACK, SAMPLE_COUNT, SAMPLE_WEIGHT, SAMPLE_TIME, SAMPLE_THREAD, SAMPLE_AREA };
enum { STACK_NODE, STACK_PROGRAM, STACK_ACTIVITY };
enum {
    MARKER_START,
    MARKER_LENGTH,
    MARKER_THREAD,
    MARKER_PID,
    MARKER_TID,
    MARKER_NAME,
    MARKER_DETAIL
};

// What tells apart the page's stacks of one node.
struct stack_variant {
    uint32_t program, activity;
    uint32_t next; // of that node, from 1; or 0
};

struct sample_writer {
    struct page *page;
    struct id_map threads; // numbers those that have samples
    // A sample's two nodes and its activity mostly go together, so they are stored once.
    VEC(struct stack_variant) variants; // by stack number
    uint32_t *first_variants;           // by node, from 1
    struct column stacks[STACK_ACTIVITY + 1];
    heat_target_vec areas;
    struct id_map area_numbers;
};

static uint64_t ticks_of(const struct profile *profile, uint64_t time_ns)
{
    const struct sample_tables *tables = &profile->tables;
    if (!profile->log->has_times)
        return 0;
    return subtract_saturating(MIN(time_ns, tables->end_ns), tables->start_ns) / NS_PER_TICK;
}

// From 1; 0 for a sample that has no address.
static uint32_t area_of(const struct sample_writer *writer, const struct sample *sample)
{
    const struct profile *profile = writer->page->profile;
    struct heat_target area;
    if (!heat_target_of(profile, &profile->tables.threads.items[sample->thread],
                        sample_leaf(profile, sample), &area))
        return 0;
    return id_map_get(&writer->area_numbers, heat_target_key(&area)) + 1;
}

static uint32_t number_stack(struct sample_writer *writer, uint32_t node,
                             struct stack_variant wanted)
{
    const struct stack_variant *known = writer->variants.items;
    wanted.next = writer->first_variants[node];
    for (uint32_t at = wanted.next; at; at = known[at - 1].next)
        if (known[at - 1].program == wanted.program && known[at - 1].activity == wanted.activity)
            return at - 1;
    vec_push(&writer->variants, wanted);
    writer->first_variants[node] = (uint32_t)writer->variants.count;
    return (uint32_t)writer->variants.count - 1;
}

static void add_amounts(struct sample_writer *writer, struct column *columns,
                        const struct page_input *input, size_t id)
{
    const struct sample *sample = &input->whole->tables.samples.items[id];
    uint32_t node = input->whole_nodes[sample->stack];
    uint32_t program = input->program_nodes
                           ? input->program_nodes[input->program->tables.samples.items[id].stack]
                           : node;
    uint32_t stack = number_stack(
        writer, node, (struct stack_variant){.program = program, .activity = sample->activity});
    if (stack == writer->stacks[STACK_NODE].count) {
        column_add(&writer->stacks[STACK_NODE], node);
        column_add(&writer->stacks[STACK_PROGRAM], program);
        column_add(&writer->stacks[STACK_ACTIVITY], sample->activity);
    }
    column_add(&columns[SAMPLE_STACK], stack);
    column_add(&columns[SAMPLE_COUNT], sample->count);
    column_add(&columns[SAMPLE_WEIGHT], sample->weight);
}

static void write_timed_samples(struct sample_writer *writer, const struct sort_entry *order,
                                size_t event)
{
    const struct page *page = writer->page;
    struct column columns[SAMPLE_AREA + 1] = {0};
    uint64_t last_ticks = 0;
    for (size_t i = 0; i < page->profile->tables.samples.count; i++) {
        const struct sample *sample = &page->profile->tables.samples.items[order[i].id];
        if (!is_of_type(sample, page->events.items[event].type))
            continue;
        prefetch_later_leaf(page->profile, sample);
        add_amounts(writer, columns, &page->input, order[i].id);
        column_add(&columns[SAMPLE_TIME], order[i].key - last_ticks);
        column_add(&columns[SAMPLE_THREAD], id_map_number(&writer->threads, sample->thread));
        column_add(&columns[SAMPLE_AREA], area_of(writer, sample));
        last_ticks = order[i].key;
    }
    AUTO_FREE char *table = xasprintf("samples%zu", event);
    write_columns(page->out, table,
                  (const char *[]){"stack", "count", "weight", "time", "thread", "area", NULL},
                  columns);
}

static void write_base_samples(struct sample_writer *writer, size_t event)
{
    const struct page *page = writer->page;
    const struct sample_tables *tables = &page->base.whole->tables;
    struct column columns[SAMPLE_WEIGHT + 1] = {0};
    for (size_t id = 0; id < tables->samples.count; id++)
        if (is_of_type(&tables->samples.items[id], page->events.items[event].base_type))
            add_amounts(writer, columns, &page->base, id);
    AUTO_FREE char *table = xasprintf("base%zu", event);
    write_columns(page->out, table, (const char *[]){"stack", "count", "weight", NULL}, columns);
}

static void write_events(struct sample_writer *writer)
{
    const struct page *page = writer->page;
    const struct sample_tables *tables = &page->profile->tables;
    AUTO_FREE struct sort_entry *order = sorted_ids(
        id, tables->samples.count, ticks_of(page->profile, tables->samples.items[id].time_ns));
    for (size_t event = 0; event < page->events.count; event++) {
        write_timed_samples(writer, order, event);
        if (page->base.whole)
            write_base_samples(writer, event);
    }
    write_columns(page->out, "stacks", (const char *[]){"node", "program", "activity", NULL},
                  writer->stacks);
}

static void write_threads(const struct sample_writer *writer)
{
    struct json *json = writer->page->about;
    json_each_object (json, "threads", entry, &writer->threads.entries) {
        const struct thread *thread = &writer->page->profile->tables.threads.items[entry->key];
        json_signed(json, "pid", (int32_t)thread->pid);
        json_signed(json, "tid", (int32_t)thread->tid);
        json_string(json, "name", thread->name);
        json_string(json, "process", thread->process_name);
        const char *script =
            redact_url(script_of_thread(writer->page->profile, thread), &writer->page->strings);
        json_string(json, "script", script ? path_basename(script) : NULL);
    }
}

static void json_area(struct json *json, const struct heat_target *area)
{
    const struct module_layout *layout = area->module ? module_layout(area->module) : NULL;
    json_string(json, "library", area->library);
    json_unsigned(json, "pid", area->pid);
    json_array (json, "sections")
        for (size_t i = 0; layout && i < layout->section_count; i++)
            json_object (json, NULL) {
                json_string(json, "name", layout->sections[i].name);
                json_address(json, "address", layout->sections[i].svma);
                json_unsigned(json, "size", layout->sections[i].size);
            }
}

// An address may not fit a JavaScript number, so it goes as its page, in text, and an offset.
static void write_places(const struct sample_writer *writer)
{
    struct page *page = writer->page;
    struct json_block block;
    json_block_begin(&block);
    json_each_object (&block.json, "areas", area, &writer->areas)
        json_area(&block.json, area);
    json_block_write(&block, page->out, "heat");

    struct column columns[2] = {0};
    vec_each (location, &page->profile->tables.locations) {
        uint64_t address = location->module ? location->svma : location->address;
        char text[sizeof "0x" + 2 * sizeof address];
        snprintf(text, sizeof text, "0x%" PRIx64, address - address % PAGE_BYTES);
        column_add(&columns[0], location->frame_count ? page_string(page, text) : 0);
        column_add(&columns[1], location->frame_count ? address % PAGE_BYTES : 0);
    }
    write_columns(page->out, "heat", (const char *[]){"page", "offset", NULL}, columns);
}

static void append_value(struct buffer *text, enum marker_type type, union marker_value value)
{
    switch (type) {
    case MARKER_INTEGER:
        buffer_format(text, "%" PRId64, value.integer);
        break;
    case MARKER_UNSIGNED:
        buffer_format(text, "%" PRIu64, value.natural);
        break;
    case MARKER_REAL:
        buffer_format(text, "%g", value.real);
        break;
    case MARKER_BOOLEAN:
        buffer_append(text, value.natural ? "true" : "false");
        break;
    case MARKER_TEXT:
        buffer_append(text, value.text ? value.text : "");
        break;
    }
}

static uint32_t marker_detail(struct page *page, const struct marker_event *marker)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append(&text, marker->category);
    for (uint32_t i = 0; marker->schema && i < marker->schema->field_count; i++) {
        const struct marker_field *field = &marker->schema->fields[i];
        buffer_format(&text, "%s%s = ", text.count ? ", " : "", field->name);
        append_value(&text, field->type, marker->values[i]);
    }
    return page_string(page, buffer_text(&text));
}

// Gives each sampled thread its number from 1, with and without its name, and each process 0.
static void number_tasks(const struct sample_writer *writer, struct id_map *ret)
{
    vec_each (entry, &writer->threads.entries) {
        const struct thread *thread = &writer->page->profile->tables.threads.items[entry->key];
        *id_map_slot(ret, key_of_pair(thread->pid, MARKER_ANY_THREAD)) = 0;
        *id_map_slot(ret, key_of_pair(thread->pid, thread->tid)) = entry->value + 1;
        *id_map_slot(ret, thread_key(thread)) = entry->value + 1;
    }
}

// The markers of sampled processes that touch the timeline, by their starts. Returns their number.
static size_t order_markers(const struct page *page, const struct id_map *tasks,
                            struct sort_entry *ret)
{
    const struct profile *profile = page->profile;
    size_t count = 0;
    for (uint32_t id = 0; profile->log->has_times && id < profile->log->markers.count; id++) {
        const struct marker_event *marker = &profile->log->markers.items[id];
        if (marker->start_ns <= profile->tables.end_ns &&
            marker->end_ns >= profile->tables.start_ns &&
            id_map_get(tasks, key_of_pair(marker->pid, MARKER_ANY_THREAD)) != NO_ID)
            ret[count++] = (struct sort_entry){ticks_of(profile, marker->start_ns), id};
    }
    sort_by_key(ret, count);
    if (count > MAX_MARKERS)
        warn_of(page->options->warnings, "the page shows only the first %d of %zu markers",
                MAX_MARKERS, count);
    return MIN(count, MAX_MARKERS);
}

static void write_markers(const struct sample_writer *writer)
{
    struct page *page = writer->page;
    const struct event_log *log = page->profile->log;
    CLEANUP(id_map_free) struct id_map tasks = {0};
    number_tasks(writer, &tasks);
    AUTO_FREE struct sort_entry *order = xcalloc(log->markers.count, sizeof *order);
    size_t count = order_markers(page, &tasks, order);

    struct column columns[MARKER_DETAIL + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct marker_event *marker = &log->markers.items[order[i].id];
        struct thread named = thread_of_marker(page->profile, marker);
        uint32_t thread = id_map_get(&tasks, thread_key(&named));
        if (thread == NO_ID || marker->tid == MARKER_ANY_THREAD)
            thread = id_map_get(&tasks, key_of_pair(marker->pid, marker->tid));
        uint64_t end = ticks_of(page->profile, marker->end_ns) + !marker->is_instant;
        column_add(&columns[MARKER_START], order[i].key - (i ? order[i - 1].key : 0));
        column_add(&columns[MARKER_LENGTH], subtract_saturating(end, order[i].key));
        column_add(&columns[MARKER_THREAD], thread == NO_ID ? 0 : thread);
        column_add(&columns[MARKER_PID], marker->pid);
        column_add(&columns[MARKER_TID], marker->tid == MARKER_ANY_THREAD ? 0 : marker->tid);
        column_add(&columns[MARKER_NAME], page_string(page, marker->name));
        column_add(&columns[MARKER_DETAIL], marker_detail(page, marker));
    }
    write_columns(
        page->out, "markers",
        (const char *[]){"start", "length", "thread", "pid", "tid", "name", "detail", NULL},
        columns);
}

void write_samples(struct page *page)
{
    AUTO_FREE uint32_t *first_variants = xcalloc(page->node_count, sizeof *first_variants);
    struct sample_writer writer = {.page = page, .first_variants = first_variants};
    heat_targets(page->profile, &writer.areas);
    vec_each (area, &writer.areas)
        id_map_number(&writer.area_numbers, heat_target_key(area));
    json_bool(page->about, "has_addresses", writer.areas.count);
    write_events(&writer);
    write_threads(&writer);
    write_places(&writer);
    write_markers(&writer);
    vec_free(&writer.variants);
    id_map_free(&writer.threads);
    id_map_free(&writer.area_numbers);
    vec_free(&writer.areas);
}
