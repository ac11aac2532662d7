// OpenTelemetry's profiles signal, opentelemetry.proto.profiles.v1development of release 1.10.0.
// Earlier releases number the fields of a sample differently.
#include "base/map.h"
#include "base/text.h"
#include "format/protobuf.h"
#include "output/export/export.h"
#include "output/export/formats.h"

enum { DATA_RESOURCE_PROFILES = 1, DATA_DICTIONARY };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILE };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ID,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_VALUES = 4 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE };
enum { ANY_TEXT = 1, ANY_INTEGER = 3 };
enum { STACK_LOCATIONS = 1 };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_LINE };
enum { MAPPING_LIMIT = 2, MAPPING_FILE = 4, MAPPING_ATTRIBUTES };
// The fields of the dictionary.
enum table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLES_END };

// The samples of one service, process name, runtime and container.
struct resource {
    struct buffer attributes, samples;
};

// Samples that agree in stack and attributes are to be one.
struct summed_sample {
    uint32_t resource, stack, attributes[4];
    uint64_t weight;
};

struct writer {
    const struct profile *profile;
    const struct labelling *labelling;
    const char **label_of;
    struct id_map index_of_item[TABLES_END]; // by a hash of its bytes
    struct buffer dictionary, item;
    struct id_map location_indices, stack_indices; // by the profile's ids
    struct id_map module_numbers;
    u64_vec module_limits; // past the last sampled offset
    struct id_map resource_numbers, sample_numbers;
    VEC(struct resource) resources;
    VEC(struct summed_sample) samples;
};

// A table has each item once, so an item without any field set must have no bytes.
static void put_if_set(struct buffer *message, unsigned field, uint64_t value)
{
    if (value)
        protobuf_put_number(message, field, value);
}

// Empties `item`.
static uint32_t add_item(struct writer *writer, enum table table, struct buffer *item)
{
    struct id_map *indices = &writer->index_of_item[table];
    size_t known = indices->entries.count;
    uint32_t index = id_map_number(indices, hash_bytes(buffer_text(item), item->count, 0));
    if (index == known)
        protobuf_put_part(&writer->dictionary, table, item);
    item->count = 0;
    return index;
}

// A reader refuses the whole message for one string that is no UTF-8.
static uint32_t add_string(struct writer *writer, const char *text)
{
    escape_text(&writer->item, text ? text : "");
    return add_item(writer, STRINGS, &writer->item);
}

static void put_text(struct buffer *message, unsigned field, const char *text)
{
    CLEANUP(buffer_free) struct buffer escaped = {0};
    escape_text(&escaped, text);
    protobuf_put_part(message, field, &escaped);
}

// Its value is `text`, or without that the number.
static uint32_t add_attribute(struct writer *writer, const char *key, const char *text,
                              uint32_t number)
{
    CLEANUP(buffer_free) struct buffer attribute = {0}, value = {0};
    if (text)
        put_text(&value, ANY_TEXT, text);
    else
        protobuf_put_number(&value, ANY_INTEGER, (uint64_t)(int32_t)number);
    protobuf_put_number(&attribute, ATTRIBUTE_KEY, add_string(writer, key));
    protobuf_put_part(&attribute, ATTRIBUTE_VALUE, &value);
    return add_item(writer, ATTRIBUTES, &attribute);
}

// A binary is given as if loaded at 0, so that it is the same in every process and on every host.
// The kernel's addresses are left out, since they are a secret.
static bool has_offset(const struct location *location)
{
    return location->frame_count && location->module && !location->is_in_code &&
           location->tier != TIER_KERNEL;
}

static void find_module_limits(struct writer *writer)
{
    vec_each (location, &writer->profile->tables.locations) {
        if (!has_offset(location))
            continue;
        uint32_t number = id_map_number(&writer->module_numbers, (uintptr_t)location->module);
        if (number == writer->module_limits.count)
            vec_push(&writer->module_limits, 0);
        uint64_t *limit = &writer->module_limits.items[number];
        *limit = MAX(*limit, add_saturating(location->offset, 1));
    }
}

static uint32_t add_mapping(struct writer *writer, const struct location *location)
{
    CLEANUP(buffer_free) struct buffer mapping = {0}, attributes = {0};
    const char *library = frame_function(writer->profile, location->first_frame)->library;
    put_if_set(&mapping, MAPPING_FILE, add_string(writer, library));
    if (has_offset(location)) {
        uint32_t number = id_map_get(&writer->module_numbers, (uintptr_t)location->module);
        put_if_set(&mapping, MAPPING_LIMIT, writer->module_limits.items[number]);
        char id[BUILD_ID_TEXT_BYTES];
        build_id_text(&module_identity(location->module)->build_id, id);
        if (*id) {
            protobuf_put_packed(&attributes,
                                add_attribute(writer, "process.executable.build_id.gnu", id, 0));
            protobuf_put_part(&mapping, MAPPING_ATTRIBUTES, &attributes);
        }
    }
    return add_item(writer, MAPPINGS, &mapping);
}

// A line has no file of its own, so a function is listed once for each of its files.
static uint32_t add_function(struct writer *writer, const struct frame *frame)
{
    const struct function *function = &writer->profile->functions.items[frame->function];
    const char *file = frame->file ? frame->file : function->file;
    CLEANUP(buffer_free) struct buffer item = {0};
    put_if_set(&item, FUNCTION_NAME, add_string(writer, writer->label_of[frame->function]));
    put_if_set(&item, FUNCTION_SYSTEM_NAME,
               add_string(writer, function->symbol ? function->symbol : function->signature));
    put_if_set(&item, FUNCTION_FILE, add_string(writer, file));
    put_if_set(&item, FUNCTION_LINE, compare_text(file, function->file) ? 0 : function->line);
    return add_item(writer, FUNCTIONS, &item);
}

static uint32_t add_location(struct writer *writer, uint32_t id)
{
    uint32_t *index = id_map_slot(&writer->location_indices, id);
    if (*index != NO_ID)
        return *index;
    const struct location *location = &writer->profile->tables.locations.items[id];
    CLEANUP(buffer_free) struct buffer item = {0}, line = {0};
    put_if_set(&item, LOCATION_MAPPING, add_mapping(writer, location));
    put_if_set(&item, LOCATION_ADDRESS, has_offset(location) ? location->offset : 0);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct frame *frame = &writer->profile->frames.items[location->first_frame + i];
        put_if_set(&line, LINE_FUNCTION, add_function(writer, frame));
        put_if_set(&line, LINE_NUMBER, frame->line);
        protobuf_put_part(&item, LOCATION_LINE, &line);
    }
    return *index = add_item(writer, LOCATIONS, &item);
}

static uint32_t add_stack(struct writer *writer, uint32_t id)
{
    uint32_t *index = id_map_slot(&writer->stack_indices, id);
    if (*index != NO_ID)
        return *index;
    const struct stack *stack = &writer->profile->tables.stacks.items[id];
    CLEANUP(buffer_free) struct buffer item = {0}, list = {0};
    for (uint32_t i = 0; i < stack->count; i++)
        protobuf_put_packed(&list,
                            add_location(writer, stack_location_id(writer->profile, stack, i)));
    protobuf_put_part(&item, STACK_LOCATIONS, &list);
    return *index = add_item(writer, STACKS, &item);
}

static void put_resource_attribute(struct buffer *resource, const char *key, const char *text)
{
    if (!text)
        return;
    CLEANUP(buffer_free) struct buffer attribute = {0}, value = {0};
    put_text(&attribute, ATTRIBUTE_KEY, key);
    put_text(&value, ANY_TEXT, text);
    protobuf_put_part(&attribute, ATTRIBUTE_VALUE, &value);
    protobuf_put_part(resource, RESOURCE_ATTRIBUTE, &attribute);
}

static uint32_t add_resource(struct writer *writer, const struct thread *thread)
{
    const struct labelling *labelling = writer->labelling;
    struct buffer attributes = {0};
    const char *process = origin_value(writer->profile, labelling, thread, ORIGIN_PROCESS);
    // The conventions demand a service, and prescribe this one.
    AUTO_FREE char *service =
        xasprintf("unknown_service%s%s", process ? ":" : "", process ? process : "");
    for (enum origin_part part = 0; part < ORIGIN_PARTS; part++) {
        const char *value = origin_value(writer->profile, labelling, thread, part);
        put_resource_attribute(&attributes, origin_keys[part].otlp,
                               value || part != ORIGIN_SERVICE ? value : service);
    }
    for (size_t i = 0; i < labelling->label_count; i++)
        if (origin_part_of(labelling->labels[i].key) == ORIGIN_PARTS)
            put_resource_attribute(&attributes, labelling->labels[i].key,
                                   labelling->labels[i].value);
    uint32_t number =
        id_map_number(&writer->resource_numbers, hash_bytes(attributes.items, attributes.count, 0));
    if (number == writer->resources.count)
        vec_push(&writer->resources, (struct resource){.attributes = attributes});
    else
        buffer_free(&attributes);
    return number;
}

static struct summed_sample sample_of_thread(struct writer *writer, const struct thread *thread)
{
    struct summed_sample sample = {.resource = add_resource(writer, thread)};
    if (thread->pid)
        sample.attributes[0] = add_attribute(writer, "process.pid", NULL, thread->pid);
    if (thread->tid)
        sample.attributes[1] = add_attribute(writer, "thread.id", NULL, thread->tid);
    if (!text_equal(thread->name, UNKNOWN_NAME))
        sample.attributes[2] = add_attribute(writer, "thread.name", thread->name, 0);
    return sample;
}

static void sum_samples(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    CLEANUP(id_map_free) struct id_map thread_numbers = {0};
    AUTO_VEC VEC(struct summed_sample) of_threads = {0};
    vec_each (sample, &profile->tables.samples) {
        uint32_t thread = id_map_number(&thread_numbers, sample->thread);
        if (thread >= of_threads.count)
            vec_push(&of_threads,
                     sample_of_thread(writer, &profile->tables.threads.items[sample->thread]));
        struct summed_sample key = of_threads.items[thread];
        key.stack = add_stack(writer, sample->stack);
        if (!shown_event(profile))
            key.attributes[3] =
                add_attribute(writer, "event", profile->log->types.items[sample->type].name, 0);
        uint32_t number = id_map_number(&writer->sample_numbers, hash_bytes(&key, sizeof key, 0));
        if (number >= writer->samples.count)
            vec_push(&writer->samples, key);
        uint64_t *weight = &writer->samples.items[number].weight;
        *weight = add_saturating(*weight, sample->weight);
    }
}

static void put_samples(struct writer *writer)
{
    CLEANUP(buffer_free) struct buffer message = {0}, list = {0};
    vec_each (sample, &writer->samples) {
        protobuf_put_number(&message, SAMPLE_STACK, sample->stack);
        for (size_t i = 0; i < COUNT_OF(sample->attributes); i++)
            if (sample->attributes[i])
                protobuf_put_packed(&list, sample->attributes[i]);
        protobuf_put_part(&message, SAMPLE_ATTRIBUTES, &list);
        protobuf_put_packed(&list, MIN(sample->weight, (uint64_t)INT64_MAX));
        protobuf_put_part(&message, SAMPLE_VALUES, &list);
        protobuf_put_part(&writer->resources.items[sample->resource].samples, PROFILE_SAMPLE,
                          &message);
    }
}

static void put_description(struct writer *writer, struct buffer *message)
{
    const struct profile *profile = writer->profile;
    const struct event_type *event = shown_event(profile);
    CLEANUP(pool_free) struct string_pool strings = {0};
    CLEANUP(buffer_free) struct buffer type = {0};
    protobuf_put_number(&type, VALUE_TYPE, add_string(writer, stored_type_name(event, &strings)));
    protobuf_put_number(&type, VALUE_UNIT, add_string(writer, weight_unit_name(event_unit(event))));
    protobuf_put_bytes(message, PROFILE_SAMPLE_TYPE, type.items, type.count);
    protobuf_put_part(message, PROFILE_PERIOD_TYPE, &type);
    uint64_t interval_ns = event_interval_ns(event);
    put_if_set(message, PROFILE_PERIOD,
               interval_ns ? interval_ns : profile->total_weight / MAX(profile->sample_count, 1));
    const struct sample_tables *tables = &profile->tables;
    if (profile->log->wall_minus_clock_ns)
        protobuf_put_fixed64(message, PROFILE_TIME,
                             profile->log->wall_minus_clock_ns + tables->start_ns);
    if (profile->log->has_times)
        put_if_set(message, PROFILE_DURATION,
                   subtract_saturating(tables->end_ns, tables->start_ns));
}

// Empties the resource.
static void put_resource(struct writer *writer, struct resource *resource, struct buffer *ret)
{
    CLEANUP(buffer_free) struct buffer outer = {0}, scoped = {0}, scope = {0};
    struct buffer *profile = &resource->samples;
    put_description(writer, profile);
    // By this a store can tell a profile that it has been sent before.
    struct hash128 id =
        hash_bytes_wide(profile->items, profile->count,
                        hash_bytes(resource->attributes.items, resource->attributes.count, 0));
    protobuf_put_bytes(profile, PROFILE_ID, &id, sizeof id);
    put_text(&scope, SCOPE_NAME, "jitsight");
    put_text(&scope, SCOPE_VERSION, JITSIGHT_VERSION);
    protobuf_put_part(&scoped, SCOPE_PROFILES_SCOPE, &scope);
    protobuf_put_part(&scoped, SCOPE_PROFILES_PROFILE, profile);
    protobuf_put_part(&outer, RESOURCE_PROFILES_RESOURCE, &resource->attributes);
    protobuf_put_part(&outer, RESOURCE_PROFILES_SCOPE_PROFILES, &scoped);
    protobuf_put_part(ret, DATA_RESOURCE_PROFILES, &outer);
    buffer_free(&resource->attributes);
    buffer_free(profile);
}

static void writer_free(struct writer *writer)
{
    for (enum table table = MAPPINGS; table < TABLES_END; table++)
        id_map_free(&writer->index_of_item[table]);
    buffer_free(&writer->dictionary);
    buffer_free(&writer->item);
    id_map_free(&writer->location_indices);
    id_map_free(&writer->stack_indices);
    id_map_free(&writer->module_numbers);
    vec_free(&writer->module_limits);
    id_map_free(&writer->resource_numbers);
    id_map_free(&writer->sample_numbers);
    vec_free(&writer->resources);
    vec_free(&writer->samples);
}

void write_labelled_otlp(FILE *out, const struct profile *profile,
                         const struct labelling *labelling)
{
    CLEANUP(pool_free) struct string_pool labels = {0};
    AUTO_FREE const char **label_of = label_functions(profile, LABEL_STABLE, &labels);
    struct writer writer = {.profile = profile, .labelling = labelling, .label_of = label_of};
    // Each table starts with an empty item, so that 0 means none.
    for (enum table table = MAPPINGS; table < TABLES_END; table++)
        add_item(&writer, table, &writer.item);
    find_module_limits(&writer);
    sum_samples(&writer);
    put_samples(&writer);
    CLEANUP(buffer_free) struct buffer data = {0};
    vec_each (resource, &writer.resources)
        put_resource(&writer, resource, &data);
    protobuf_put_part(&data, DATA_DICTIONARY, &writer.dictionary);
    fwrite(data.items, 1, data.count, out);
    writer_free(&writer);
}

void write_otlp(FILE *out, const struct profile *profile)
{
    write_labelled_otlp(out, profile, &(struct labelling){0});
}
