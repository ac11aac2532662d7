#include "output/text/report.h"

#include "output/export/export.h"
#include "profile/names.h"

#include <inttypes.h>
#include <math.h>

void json_function(struct json *json, const struct function *function)
{
    CLEANUP(buffer_free) struct buffer source = {0};
    json_string(json, "function", function->name);
    json_string(json, "source", function_source(function, &source));
    json_optional(json, "symbol", function->symbol);
    if (function->is_ambiguous)
        json_bool(json, "ambiguous", true);
}

static void json_keys(struct json *json, const struct grouping *grouping, const struct group *group)
{
    const struct profile *profile = grouping->profile;
    const struct frame *frame = &profile->frames.items[group->frame];
    const struct function *function = frame_function(profile, group->frame);
    key_set keys = grouping->keys;
    if (has_key(keys, KEY_FUNCTION) || has_key(keys, KEY_LINE))
        json_function(json, function);
    const char *file = has_key(keys, KEY_FILE) ? grouping->file_of_function[frame->function] : NULL;
    if (has_key(keys, KEY_FILE))
        json_string(json, "file", file);
    if (has_key(keys, KEY_FILE))
        json_optional(json, "class", grouping->class_of_function[frame->function]);
    if (has_key(keys, KEY_PACKAGE))
        json_string(json, "package", grouping->package_of_function[frame->function]);
    if (has_key(keys, KEY_ACTIVITY))
        json_string(json, "activity", activity_name(group->activity));
    if (has_key(keys, KEY_TYPE))
        json_string(json, "type", object_type_name(profile, group->object_type));
    if (has_key(keys, KEY_LIBRARY) || (has_key(keys, KEY_FILE) && !file))
        json_string(json, "library", function->library);
    if (has_key(keys, KEY_LINE)) {
        AUTO_FREE char *line =
            frame->line ? xasprintf("%s:%" PRIu32, frame->file ? frame->file : "?", frame->line)
                        : NULL;
        json_string(json, "line", line);
    }
    if (!has_key(keys, KEY_PID) && !has_key(keys, KEY_THREAD))
        return;
    const struct thread *thread = &profile->tables.threads.items[group->thread];
    json_signed(json, "pid", (int32_t)thread->pid);
    json_string(json, "process", thread->process_name);
    json_optional(json, "script", script_of_thread(profile, thread));
    if (has_key(keys, KEY_THREAD)) {
        json_signed(json, "tid", (int32_t)thread->tid);
        json_string(json, "thread", thread->name);
    }
}

double rounded_percent(uint64_t part, uint64_t whole)
{
    return round(percent_of(part, whole) * 1e4) / 1e4;
}

static void json_row(struct json *json, const struct grouping *grouping,
                     const tier_share_vec *shares, const struct row *row)
{
    json_keys(json, grouping, &grouping->groups.items[row->group]);
    if (grouping->keys & (1u << KEY_FUNCTION | 1u << KEY_TIER | 1u << KEY_LINE)) {
        const struct tier_share *main = row_main_tier(row, shares);
        json_string(json, "tier", tier_name(main->tier));
        json_optional(json, "runtime_tier", main->word);
    }
    json_unsigned(json, "self", row->self.count);
    json_unsigned(json, "total", row->total.count);
    uint64_t whole = grouping->profile->total_weight;
    json_real(json, "self_percent", rounded_percent(row->self.weight, whole));
    json_real(json, "total_percent", rounded_percent(row->total.weight, whole));
    if (event_has_uneven_samples(shown_event(grouping->profile))) {
        json_unsigned(json, "self_weight", row->self.weight);
        json_unsigned(json, "total_weight", row->total.weight);
    }
}

void json_flat_report(struct json *json, const struct flat_report *report, size_t limit)
{
    json_array (json, "rows")
        for (size_t i = 0; i < MIN(report->rows.count, limit); i++)
            json_object (json, NULL)
                json_row(json, &report->grouping, &report->shares, &report->rows.items[i]);
}

static void close_nodes(struct json *json, uint32_t *open, uint32_t remaining)
{
    for (; *open > remaining; --*open) {
        json_end_array(json);
        json_end_object(json);
    }
}

void json_call_tree(struct json *json, const struct call_tree *tree)
{
    json_begin_array(json, "tree");
    uint32_t open = 0;
    vec_each (node, &tree->nodes) {
        close_nodes(json, &open, node->depth);
        json_begin_object(json, NULL);
        json_row(json, &tree->grouping, &tree->shares, &node->row);
        json_begin_array(json, "children");
        open++;
    }
    close_nodes(json, &open, 0);
    json_end_array(json);
}
