#include "format/etl/markers.h"

#include "base/sort.h"
#include "base/text.h"
#include "format/etl/tracelogging.h"

#include <inttypes.h>

static const uint8_t firefox[] = GUID_OF(0xc923f508, 0x96e4, 0x5515, 0xe32c, 0x7539d1b10504);
static const uint8_t jitsight[] = GUID_OF(0x0d1ac7e3, 0x1054, 0x5691, 0x7f2f, 0xe54548ee73f8);

// A trace may consist of nothing but such events.
enum { MAX_KEPT_BYTES = 256 << 20 };
enum { OPCODE_START = 1, OPCODE_STOP = 2, IN_DOUBLE = 12, IN_U64 = 10 };
enum phase { PHASE_INSTANT, PHASE_SPAN, PHASE_START, PHASE_END };

// Fields that, in the events of Firefox and of our library, are part of the marker itself.
enum role { ROLE_START, ROLE_END, ROLE_PHASE, ROLE_NAME, ROLE_CATEGORY, ROLE_COUNT };

static const struct marker_field roles[ROLE_COUNT] = {
    {"StartTime", MARKER_UNSIGNED}, {"EndTime", MARKER_UNSIGNED},    {"Phase", MARKER_UNSIGNED},
    {"MarkerName", MARKER_TEXT},    {"MarkerCategory", MARKER_TEXT},
};

struct marker_form {
    struct logged_layout layout;
    const char *provider;
    uint32_t field_of_role[ROLE_COUNT]; // each may be NO_ID
    const struct marker_schema *schema; // of the other fields; or NULL
};

struct marker_half {
    uint64_t time_ns, key;
    uint32_t marker;
    uint32_t outer; // the start that was open before this one, or NO_ID
    bool is_end;
};

static bool has_role(const struct marker_form *form, uint32_t field)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (form->field_of_role[role] == field)
            return true;
    return false;
}

// The category is the last of them, so a schema's own fields may have any name.
static void find_roles(struct marker_form *form)
{
    uint32_t *found = form->field_of_role;
    for (uint32_t i = 0; i < form->layout.field_count && found[ROLE_CATEGORY] == NO_ID; i++) {
        const struct logged_field *field = &form->layout.fields[i];
        for (enum role role = 0; role < ROLE_COUNT; role++)
            if (found[role] == NO_ID && field->type == roles[role].type &&
                text_equal(field->name, roles[role].name))
                found[role] = i;
    }
}

// Firefox declares a duration as u64, and writes a double.
static void correct_durations(struct logged_layout *layout)
{
    for (uint32_t i = 0; i < layout->field_count; i++) {
        struct logged_field *field = &layout->fields[i];
        if (field->in_type == IN_U64 && strcasestr(field->name, "duration"))
            *field = (struct logged_field){field->name, IN_DOUBLE, .type = MARKER_REAL};
    }
}

static const struct marker_schema *schema_of(const struct marker_form *form, struct arena *arena)
{
    const struct logged_layout *layout = &form->layout;
    struct marker_field *fields = arena_alloc(arena, layout->field_count * sizeof *fields);
    struct marker_schema schema = {layout->name, fields};
    for (uint32_t i = 0; i < layout->field_count; i++)
        if (!has_role(form, i))
            fields[schema.field_count++] =
                (struct marker_field){layout->fields[i].name, layout->fields[i].type};
    return schema.field_count ? arena_copy(arena, &schema, sizeof schema) : NULL;
}

// traits = size:u16 name:str ...
static bool read_form(struct source *source, struct etl_event *event, struct marker_form *ret)
{
    struct event_log *log = &source->log;
    cursor_u16(&event->provider_traits);
    ret->provider = pool_text(&log->strings, cursor_string(&event->provider_traits));
    ret->layout = logged_layout_read(&event->metadata, &log->strings, &log->arena);
    if (event->metadata.failed)
        return false;
    if (ret->layout.is_partial)
        warn_of(source->warnings,
                "%s: events named %s have a field that jitsight cannot decode; their markers have "
                "only the fields before it",
                source->name, ret->layout.name);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        ret->field_of_role[role] = NO_ID;
    if (is_from(event, firefox))
        correct_durations(&ret->layout);
    if (is_from(event, firefox) || is_from(event, jitsight))
        find_roles(ret);
    ret->schema = schema_of(ret, &log->arena);
    return true;
}

static const struct marker_form *form_of(struct etl_markers *markers, struct etl_event *event)
{
    uint64_t hash = hash_bytes(event->metadata.data, event->metadata.end,
                               hash_bytes(event->provider, GUID_BYTES, 0));
    uint32_t index = id_map_get(&markers->form_of_metadata, hash);
    if (index != NO_ID)
        return &markers->forms.items[index];
    struct marker_form form;
    bool is_sound = read_form(markers->source, event, &form);
    markers->kept_bytes += event->metadata.end + sizeof form +
                           form.layout.field_count * (sizeof *form.layout.fields + sizeof *roles);
    if (!is_sound)
        return NULL;
    *id_map_slot(&markers->form_of_metadata, hash) = (uint32_t)markers->forms.count;
    vec_push(&markers->forms, form);
    return &vec_last(&markers->forms);
}

static union marker_value value_of(const struct etl_markers *markers,
                                   const struct marker_form *form, enum role role,
                                   union marker_value fallback)
{
    uint32_t field = form->field_of_role[role];
    return field == NO_ID ? fallback : markers->values.items[field];
}

static enum phase set_times(const struct etl_markers *markers, const struct marker_form *form,
                            const struct etl_event *event, struct marker_event *marker)
{
    const struct etl_session *session = markers->session;
    marker->start_ns = marker->end_ns = session_ns(session, event->ticks);
    const union marker_value none = {.natural = 0};
    uint64_t start = value_of(markers, form, ROLE_START, none).natural;
    uint64_t end = value_of(markers, form, ROLE_END, none).natural;
    union marker_value implied = {.natural = event->opcode == OPCODE_START  ? PHASE_START
                                             : event->opcode == OPCODE_STOP ? PHASE_END
                                             : start && end > start         ? PHASE_SPAN
                                                                            : PHASE_INSTANT};
    uint64_t phase = value_of(markers, form, ROLE_PHASE, implied).natural;
    if (phase > PHASE_END || (phase == PHASE_SPAN && (!start || end < start)))
        phase = PHASE_INSTANT;
    // The fields count QPC ticks. On another clock, the event's own time must stand for the last.
    uint64_t last = phase == PHASE_SPAN || phase == PHASE_END ? end : start;
    if (last && session->is_on_qpc)
        marker->start_ns = marker->end_ns = session_ns(session, last);
    if (phase == PHASE_SPAN && session->qpc_per_second)
        marker->start_ns =
            subtract_saturating(marker->end_ns, ticks_to_ns(end, session->qpc_per_second) -
                                                    ticks_to_ns(start, session->qpc_per_second));
    return (enum phase)phase;
}

static void add_marker(struct etl_markers *markers, const struct marker_form *form,
                       const struct etl_event *event)
{
    struct event_log *log = &markers->source->log;
    struct marker_event marker = {.pid = event->pid, .tid = event->tid, .schema = form->schema};
    marker.name =
        value_of(markers, form, ROLE_NAME, (union marker_value){.text = form->layout.name}).text;
    marker.category =
        value_of(markers, form, ROLE_CATEGORY, (union marker_value){.text = form->provider}).text;
    enum phase phase = set_times(markers, form, event, &marker);
    marker.is_instant = phase != PHASE_SPAN;
    size_t kept = 0;
    for (uint32_t i = 0; i < form->layout.field_count; i++)
        if (!has_role(form, i))
            markers->values.items[kept++] = markers->values.items[i];
    if (kept)
        marker.values =
            arena_copy(&log->arena, markers->values.items, kept * sizeof *marker.values);
    if (phase >= PHASE_START) {
        uint64_t key = hash_pair(hash_pair((uintptr_t)marker.name, (uintptr_t)marker.category),
                                 key_of_pair(marker.pid, marker.tid));
        vec_push(&markers->halves,
                 (struct marker_half){marker.start_ns, key, (uint32_t)log->markers.count, NO_ID,
                                      phase == PHASE_END});
    }
    vec_push(&log->markers, marker);
    markers->kept_bytes += sizeof marker + kept * sizeof *marker.values;
}

void markers_take(struct etl_markers *markers, struct etl_event *event)
{
    if (!event->metadata.end)
        return;
    if (markers->kept_bytes > MAX_KEPT_BYTES) {
        markers->left_out++;
        return;
    }
    const struct marker_form *form = form_of(markers, event);
    if (!form) {
        event->payload.failed = true;
        return;
    }
    struct string_pool *strings = &markers->source->log.strings;
    markers->values.count = 0;
    for (uint32_t i = 0; i < form->layout.field_count; i++) {
        size_t known = strings->strings.count;
        vec_push(&markers->values,
                 logged_value_read(&form->layout.fields[i], event, strings, &markers->scratch));
        markers->kept_bytes += strings->strings.count > known ? markers->scratch.count : 0;
    }
    if (!event->payload.failed)
        add_marker(markers, form, event);
}

// An end closes the innermost open start of its name on its thread. A half that is alone stays an
// instant.
static void join_halves(struct etl_markers *markers, struct event_log *log)
{
    CLEANUP(id_map_free) struct id_map innermost = {0};
    vec_sort_by(&markers->halves, time_ns);
    vec_each (half, &markers->halves) {
        uint32_t *open = id_map_slot(&innermost, half->key);
        if (!half->is_end) {
            half->outer = *open;
            *open = (uint32_t)(half - markers->halves.items);
        } else if (*open != NO_ID) {
            const struct marker_half *start = &markers->halves.items[*open];
            struct marker_event *span = &log->markers.items[start->marker];
            struct marker_event *end = &log->markers.items[half->marker];
            span->end_ns = half->time_ns;
            span->is_instant = false;
            if (!span->schema) {
                span->schema = end->schema;
                span->values = end->values;
            }
            end->name = NULL;
            *open = start->outer;
        }
    }
    vec_keep_if(marker, &log->markers, marker->name);
}

void markers_finish(struct etl_markers *markers)
{
    struct source *source = markers->source;
    join_halves(markers, &source->log);
    vec_sort_by(&source->log.markers, start_ns);
    if (markers->left_out)
        warn_of(source->warnings,
                "%s: its markers fill %d MiB, so %" PRIu64
                " more are left out; trace fewer providers or keywords",
                source->name, MAX_KEPT_BYTES >> 20, markers->left_out);
    vec_free(&markers->forms);
    id_map_free(&markers->form_of_metadata);
    vec_free(&markers->halves);
    vec_free(&markers->values);
    buffer_free(&markers->scratch);
}
