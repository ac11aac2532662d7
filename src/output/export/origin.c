#include "output/export/origin.h"

#include "base/text.h"

#include <ctype.h>

const struct origin_key origin_keys[ORIGIN_PARTS] = {
    [ORIGIN_SERVICE] = {.plain = "service", .otlp = "service.name"},
    [ORIGIN_HOST] = {.plain = "host", .otlp = "host.name"},
    [ORIGIN_PROCESS] = {.plain = "process", .otlp = "process.executable.name"},
    [ORIGIN_RUNTIME] = {.plain = "runtime", .otlp = "process.runtime.name"},
    [ORIGIN_CONTAINER] = {.plain = "container", .otlp = "container.id"},
};

enum origin_part origin_part_of(const char *key)
{
    if (text_equal(key, "service_name")) // as Pyroscope shows it
        return ORIGIN_SERVICE;
    enum origin_part part = 0;
    while (part < ORIGIN_PARTS && !text_equal(key, origin_keys[part].plain) &&
           !text_equal(key, origin_keys[part].otlp))
        part++;
    return part;
}

const char *given_label(const struct labelling *labelling, enum origin_part part)
{
    for (size_t i = 0; i < labelling->label_count; i++)
        if (origin_part_of(labelling->labels[i].key) == part)
            return labelling->labels[i].value;
    return NULL;
}

const char *origin_value(const struct profile *profile, const struct labelling *labelling,
                         const struct thread *thread, enum origin_part part)
{
    const char *given = given_label(labelling, part);
    if (given || part == ORIGIN_SERVICE)
        return given;
    if (part == ORIGIN_HOST)
        return profile->log->host;
    if (part == ORIGIN_PROCESS)
        return text_equal(thread->process_name, UNKNOWN_NAME) ? NULL : thread->process_name;
    if (part == ORIGIN_CONTAINER)
        return labelling->container_of
                   ? labelling->container_of(labelling->context, thread->process)
                   : NULL;
    const struct runtime *runtime = process_runtime(thread->process, NULL).runtime;
    return runtime ? runtime->name : NULL;
}

// Pyroscope makes a metric's name of it, and knows two such names.
const char *stored_type_name(const struct event_type *event, struct string_pool *strings)
{
    if (!event)
        return "events";
    if (event_is_cpu_time(event))
        return "cpu";
    if (starts_with(event->name, WALL_CLOCK_EVENT))
        return "wall";
    AUTO_FREE char *name = xstrdup(text_equal(event->name, "samples") ? "weight" : event->name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return pool_text(strings, name);
}
