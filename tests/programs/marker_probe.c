// Usage: marker_probe FILE [JIT_PATH...]
// Prints the input's markers as JSON, with their times and typed fields.
#include "output/json.h"
#include "profile/replay.h"

static void print_field(struct json *json, const struct marker_field *field,
                        union marker_value value)
{
    switch (field->type) {
    case MARKER_INTEGER:
        json_signed(json, field->name, value.integer);
        break;
    case MARKER_UNSIGNED:
        json_unsigned(json, field->name, value.natural);
        break;
    case MARKER_REAL:
        json_real(json, field->name, value.real);
        break;
    case MARKER_BOOLEAN:
        json_bool(json, field->name, value.natural);
        break;
    case MARKER_TEXT:
        json_string(json, field->name, value.text);
        break;
    }
}

static void print_marker(struct json *json, const struct marker_event *marker)
{
    json_begin_object(json, NULL);
    json_string(json, "name", marker->name);
    json_string(json, "category", marker->category);
    json_unsigned(json, "pid", marker->pid);
    json_unsigned(json, "tid", marker->tid);
    json_unsigned(json, "start", marker->start_ns);
    if (!marker->is_instant)
        json_unsigned(json, "end", marker->end_ns);
    json_begin_object(json, "fields");
    for (uint32_t i = 0; marker->schema && i < marker->schema->field_count; i++)
        print_field(json, &marker->schema->fields[i], marker->values[i]);
    json_end_object(json);
    json_end_object(json);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    struct replay_options options = {.path = argv[1],
                                     .jit_paths = (const char *const *)argv + 2,
                                     .jit_path_count = (size_t)argc - 2};
    struct replay replay;
    struct error err;
    if (!replay_open(&replay, &options, NULL, &err)) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    struct json json = {.out = stdout};
    json_begin_array(&json, NULL);
    vec_each (marker, &replay.source->log.markers)
        print_marker(&json, marker);
    json_end_array(&json);
    replay_close(&replay);
    return 0;
}
