#include "analysis/tiers/charge.h"
#include "base/map.h"
#include "base/text.h"
#include "format/pprof/fields.h"
#include "format/protobuf.h"
#include "output/export/export.h"
#include "output/export/formats.h"

enum { PAGE_MASK = 0xfff };

// The sampled part of one binary at one place, or of all the code that has no binary.
struct region {
    const struct location *example;
    const char *library;
    uint64_t start, last;
};

struct writer {
    FILE *out;
    const struct profile *profile;
    const struct labelling *labelling; // for a store; else NULL
    const char **label_of;
    struct string_pool *labels, strings;
    struct id_map string_ids;   // by the address of a text that outlives the writer
    struct id_map function_ids; // by function and file, since a line has no file of its own
    struct id_map region_ids;
    VEC(struct region) regions;
    struct buffer message, part, head; // a field of the profile, a field of that, and scratch
};

static void end_message(struct writer *writer, unsigned field)
{
    writer->head.count = 0;
    protobuf_put_part(&writer->head, field, &writer->message);
    fwrite(writer->head.items, 1, writer->head.count, writer->out);
}

// pprof prints its strings as they are, and protobuf wants them to be UTF-8.
static uint32_t string_id(struct writer *writer, const char *text)
{
    if (!text)
        return 0;
    uint32_t *id = id_map_slot(&writer->string_ids, (uintptr_t)text);
    if (*id == NO_ID) {
        writer->head.count = 0;
        escape_text(&writer->head, text);
        *id = pool_id(&writer->strings, buffer_text(&writer->head), writer->head.count);
    }
    return *id;
}

static void write_value_type(struct writer *writer, unsigned field, const char *type,
                             const char *unit)
{
    protobuf_put_number(&writer->message, VALUE_TYPE, string_id(writer, type));
    protobuf_put_number(&writer->message, VALUE_UNIT, string_id(writer, unit));
    end_message(writer, field);
}

static void write_description(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct event_type *event = shown_event(profile);
    const char *type = !event ? "events" : event_is_cpu_time(event) ? "cpu" : event->name;
    if (writer->labelling)
        type = stored_type_name(event, writer->labels);
    const char *unit = weight_unit_name(event_unit(event));
    write_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
    write_value_type(writer, PROFILE_SAMPLE_TYPE, text_equal(type, "samples") ? "weight" : type,
                     unit);
    write_value_type(writer, PROFILE_PERIOD_TYPE, type, unit);

    CLEANUP(buffer_free) struct buffer fields = {0};
    const struct sample_tables *tables = &profile->tables;
    protobuf_put_number(&fields, PROFILE_PERIOD,
                        profile->total_weight / MAX(profile->sample_count, 1));
    if (profile->log->has_times)
        protobuf_put_number(&fields, PROFILE_DURATION,
                            subtract_saturating(tables->end_ns, tables->start_ns));
    if (profile->log->wall_minus_clock_ns)
        protobuf_put_number(&fields, PROFILE_TIME,
                            profile->log->wall_minus_clock_ns + tables->start_ns);
    fwrite(fields.items, 1, fields.count, writer->out);
}

static void put_label(struct writer *writer, const char *key, uint32_t text)
{
    protobuf_put_number(&writer->part, LABEL_KEY, string_id(writer, key));
    protobuf_put_number(&writer->part, LABEL_TEXT, text);
    protobuf_put_part(&writer->message, SAMPLE_LABEL, &writer->part);
}

static uint32_t number_id(struct writer *writer, uint32_t number)
{
    char text[sizeof "-2147483648"];
    return pool_id(&writer->strings, text, (size_t)snprintf(text, sizeof text, "%d", (int)number));
}

// A store keeps a series for each set of labels, so none may have ever new values.
static void put_origin(struct writer *writer, const struct thread *thread)
{
    for (enum origin_part part = ORIGIN_PROCESS; part < ORIGIN_PARTS; part++) {
        const char *value = origin_value(writer->profile, writer->labelling, thread, part);
        if (value)
            put_label(writer, origin_keys[part].plain, string_id(writer, value));
    }
}

static void write_sample(struct writer *writer, const struct sample *sample)
{
    const struct profile *profile = writer->profile;
    const struct stack *stack = &profile->tables.stacks.items[sample->stack];
    const struct thread *thread = &profile->tables.threads.items[sample->thread];
    for (uint32_t i = 0; i < stack->count; i++)
        protobuf_put_packed(&writer->part, stack_location_id(profile, stack, i) + 1);
    protobuf_put_part(&writer->message, SAMPLE_LOCATIONS, &writer->part);
    protobuf_put_packed(&writer->part, sample->count);
    protobuf_put_packed(&writer->part, MIN(sample->weight, (uint64_t)INT64_MAX));
    protobuf_put_part(&writer->message, SAMPLE_VALUES, &writer->part);
    if (writer->labelling) {
        put_origin(writer, thread);
        end_message(writer, PROFILE_SAMPLE);
        return;
    }
    put_label(writer, "thread", string_id(writer, thread->name));
    put_label(writer, "pid", number_id(writer, thread->pid));
    put_label(writer, "tid", number_id(writer, thread->tid));
    put_label(writer, "tier",
              string_id(writer, tier_name(charged_location(profile, sample->stack)->tier)));
    if (!shown_event(profile))
        put_label(writer, "event", string_id(writer, profile->log->types.items[sample->type].name));
    end_message(writer, PROFILE_SAMPLE);
}

static bool is_in_binary(const struct location *location)
{
    return location->module && !location->is_in_code;
}

static uint32_t region_of(struct writer *writer, const struct location *location)
{
    const char *library = frame_function(writer->profile, location->first_frame)->library;
    uint64_t key = is_in_binary(location) ? hash_pair((uintptr_t)location->module,
                                                      location->address - location->offset)
                                          : (uintptr_t)library;
    uint32_t id = id_map_number(&writer->region_ids, key);
    if (id == writer->regions.count)
        vec_push(&writer->regions, (struct region){location, library, UINT64_MAX});
    struct region *region = &writer->regions.items[id];
    region->start = MIN(region->start, location->address & ~(uint64_t)PAGE_MASK);
    region->last = MAX(region->last, location->address | PAGE_MASK);
    return id;
}

static void write_location(struct writer *writer, uint32_t id)
{
    const struct profile *profile = writer->profile;
    const struct location *location = &profile->tables.locations.items[id];
    protobuf_put_number(&writer->message, LOCATION_ID, id + 1);
    protobuf_put_number(&writer->message, LOCATION_MAPPING, region_of(writer, location) + 1);
    if (!writer->labelling)
        protobuf_put_number(&writer->message, LOCATION_ADDRESS, location->address);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct frame *frame = &profile->frames.items[location->first_frame + i];
        const char *file =
            frame->file ? frame->file : profile->functions.items[frame->function].file;
        uint64_t key = key_of_pair(frame->function, string_id(writer, file));
        protobuf_put_number(&writer->part, LINE_FUNCTION,
                            id_map_number(&writer->function_ids, key) + 1);
        protobuf_put_number(&writer->part, LINE_NUMBER, frame->line);
        protobuf_put_part(&writer->message, LOCATION_LINE, &writer->part);
    }
    end_message(writer, PROFILE_LOCATION);
}

static void write_function(struct writer *writer, const struct id_map_entry *entry)
{
    uint32_t id = (uint32_t)(entry->key >> 32), file = (uint32_t)entry->key;
    const struct function *function = &writer->profile->functions.items[id];
    protobuf_put_number(&writer->message, FUNCTION_ID, entry->value + 1);
    protobuf_put_number(&writer->message, FUNCTION_NAME, string_id(writer, writer->label_of[id]));
    protobuf_put_number(&writer->message, FUNCTION_SYSTEM_NAME,
                        string_id(writer, function->symbol));
    protobuf_put_number(&writer->message, FUNCTION_FILE, file);
    if (file == string_id(writer, function->file))
        protobuf_put_number(&writer->message, FUNCTION_LINE, function->line);
    end_message(writer, PROFILE_FUNCTION);
}

static void write_mapping(struct writer *writer, size_t id)
{
    const struct region *region = &writer->regions.items[id];
    const struct location *example = region->example;
    struct buffer *message = &writer->message;
    protobuf_put_number(message, MAPPING_ID, id + 1);
    if (!writer->labelling) {
        protobuf_put_number(message, MAPPING_START, region->start);
        protobuf_put_number(message, MAPPING_LIMIT, add_saturating(region->last, 1));
    }
    protobuf_put_number(message, MAPPING_FILE, string_id(writer, region->library));
    if (is_in_binary(example)) {
        char text[BUILD_ID_TEXT_BYTES];
        build_id_text(&module_identity(example->module)->build_id, text);
        protobuf_put_number(message, MAPPING_BUILD_ID,
                            pool_id(&writer->strings, text, strlen(text)));
        if (!writer->labelling)
            protobuf_put_number(message, MAPPING_OFFSET,
                                region->start - (example->address - example->offset));
    }
    // Tells pprof that there is nothing left to symbolize.
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        protobuf_put_number(message, field, true);
    end_message(writer, PROFILE_MAPPING);
}

// pprof takes the first mapping for the program.
static void write_mappings(struct writer *writer)
{
    size_t count = writer->regions.count, first = 0;
    for (; first < count; first++) {
        const struct region *region = &writer->regions.items[first];
        if (*region->library == '/' && !strstr(path_basename(region->library), ".so"))
            break;
    }
    for (size_t i = 0; i < count; i++)
        write_mapping(writer, (first + i) % count);
}

void write_labelled_pprof(FILE *out, const struct profile *profile,
                          const struct labelling *labelling)
{
    CLEANUP(pool_free) struct string_pool labels = {0};
    AUTO_FREE const char **label_of =
        label_functions(profile, labelling ? LABEL_STABLE : LABEL_ALONE, &labels);
    struct writer writer = {.out = out,
                            .profile = profile,
                            .labelling = labelling,
                            .label_of = label_of,
                            .labels = &labels};
    pool_text(&writer.strings, "");
    write_description(&writer);
    vec_each (sample, &profile->tables.samples)
        write_sample(&writer, sample);
    for (uint32_t id = 0; id < profile->tables.locations.count; id++)
        if (profile->tables.locations.items[id].frame_count)
            write_location(&writer, id);
    vec_each (entry, &writer.function_ids.entries)
        write_function(&writer, entry);
    write_mappings(&writer);
    vec_each (text, &writer.strings.strings) {
        buffer_append(&writer.message, *text);
        end_message(&writer, PROFILE_STRING);
    }
    pool_free(&writer.strings);
    id_map_free(&writer.string_ids);
    id_map_free(&writer.function_ids);
    id_map_free(&writer.region_ids);
    vec_free(&writer.regions);
    buffer_free(&writer.message);
    buffer_free(&writer.part);
    buffer_free(&writer.head);
}

void write_pprof(FILE *out, const struct profile *profile)
{
    write_labelled_pprof(out, profile, NULL);
}
