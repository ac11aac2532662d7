#include "event/deopt.h"

#include "base/text.h"

// Stored in recordings, so new fields go at the end.
enum {
    FUNCTION,
    REASON,
    FILE_NAME,
    LINE,
    COLUMN,
    INLINED,
    KIND,
    TIER,
    ROUTINE,
    SIGNATURE,
    FUNCTION_FILE,
    FUNCTION_LINE,
    FUNCTION_COLUMN,
    FIELD_COUNT
};

static const struct marker_field fields[FIELD_COUNT] = {
    [FUNCTION] = {"function", MARKER_TEXT},
    [REASON] = {"reason", MARKER_TEXT},
    [FILE_NAME] = {"file", MARKER_TEXT},
    [LINE] = {"line", MARKER_UNSIGNED},
    [COLUMN] = {"column", MARKER_UNSIGNED},
    [INLINED] = {"inlined", MARKER_TEXT},
    [KIND] = {"kind", MARKER_TEXT},
    [TIER] = {"tier", MARKER_TEXT},
    [ROUTINE] = {"routine", MARKER_BOOLEAN},
    [SIGNATURE] = {"signature", MARKER_TEXT},
    [FUNCTION_FILE] = {"function_file", MARKER_TEXT},
    [FUNCTION_LINE] = {"function_line", MARKER_UNSIGNED},
    [FUNCTION_COLUMN] = {"function_column", MARKER_UNSIGNED},
};

static const struct marker_schema schema = {DEOPT_MARKER, fields, FIELD_COUNT};

void deopt_add_marker(const struct deopt_event *deopt, struct deopt_values *known,
                      struct event_log *log)
{
    union marker_value values[FIELD_COUNT] = {
        [FUNCTION].text = deopt->function.name,
        [REASON].text = deopt->reason,
        [FILE_NAME].text = deopt->file,
        [LINE].natural = deopt->line,
        [COLUMN].natural = deopt->column,
        [INLINED].text = deopt->inlined,
        [KIND].text = deopt->kind,
        [TIER].text = deopt->tier_word,
        [ROUTINE].natural = deopt->is_routine,
        [SIGNATURE].text = deopt->function.signature,
        [FUNCTION_FILE].text = deopt->function.file,
        [FUNCTION_LINE].natural = deopt->function.line,
        [FUNCTION_COLUMN].natural = deopt->function.column,
    };
    uint64_t key = 0;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        bool is_text = fields[i].type == MARKER_TEXT;
        if (is_text)
            values[i].text = pool_text(&log->strings, values[i].text ? values[i].text : "");
        key = hash_pair(key, is_text ? (uintptr_t)values[i].text : values[i].natural);
    }
    uint32_t id = id_map_number(&known->ids, key);
    if (id == known->lists.count)
        vec_push(&known->lists, arena_copy(&log->arena, values, sizeof values));
    vec_push(&log->markers, (struct marker_event){.start_ns = deopt->time_ns,
                                                  .end_ns = deopt->time_ns,
                                                  .pid = deopt->pid,
                                                  .tid = deopt->tid,
                                                  .is_instant = true,
                                                  .name = DEOPT_MARKER,
                                                  .category = "jit",
                                                  .schema = &schema,
                                                  .values = known->lists.items[id]});
}

void deopt_values_free(struct deopt_values *known)
{
    vec_free(&known->lists);
    id_map_free(&known->ids);
}

// A program may mark something of the same name.
static bool has_our_fields(const struct marker_schema *other)
{
    if (!other || other->field_count < FIELD_COUNT || !text_equal(other->name, schema.name))
        return false;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (other->fields[i].type != fields[i].type)
            return false;
    return true;
}

static const char *text_of(union marker_value value)
{
    return value.text && *value.text ? value.text : NULL;
}

bool deopt_from_marker(const struct marker_event *marker, struct deopt_event *ret)
{
    const union marker_value *values = marker->values;
    if (!has_our_fields(marker->schema) || !text_of(values[FUNCTION]))
        return false;
    *ret = (struct deopt_event){.time_ns = marker->start_ns,
                                .pid = marker->pid,
                                .tid = marker->tid,
                                .function = {.name = values[FUNCTION].text,
                                             .signature = text_of(values[SIGNATURE]),
                                             .file = text_of(values[FUNCTION_FILE]),
                                             .line = (uint32_t)values[FUNCTION_LINE].natural,
                                             .column = (uint32_t)values[FUNCTION_COLUMN].natural},
                                .tier_word = text_of(values[TIER]),
                                .inlined = text_of(values[INLINED]),
                                .file = text_of(values[FILE_NAME]),
                                .line = (uint32_t)values[LINE].natural,
                                .column = (uint32_t)values[COLUMN].natural,
                                .kind = text_of(values[KIND]),
                                .reason = text_of(values[REASON]),
                                .is_routine = values[ROUTINE].natural};
    return true;
}
