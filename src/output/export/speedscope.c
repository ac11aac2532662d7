#include "output/export/export.h"
#include "output/export/formats.h"
#include "output/json.h"

#include <inttypes.h>

// A frame has its function's id.
static void write_frames(struct json *json, const struct profile *profile)
{
    CLEANUP(pool_free) struct string_pool labels = {0};
    AUTO_FREE const char **label_of = label_functions(profile, LABEL_BESIDE_FILE, &labels);
    json_array (json, "frames")
        for (size_t i = 0; i < profile->functions.count; i++)
            json_object (json, NULL) {
                const struct function *function = &profile->functions.items[i];
                json_string(json, "name", label_of[i]);
                json_string(json, "file", function->file ? function->file : function->library);
                if (function->line)
                    json_unsigned(json, "line", function->line);
                if (function->column)
                    json_unsigned(json, "col", function->column);
            }
}

// Equal stacks in a row become one. Returns the weight of all.
static uint64_t write_samples(struct json *json, const struct profile *profile,
                              const struct sort_entry *order, size_t count)
{
    AUTO_VEC u64_vec weights = {0};
    uint64_t total = 0;
    uint32_t last_stack = NO_ID;
    json_array (json, "samples")
        for (size_t i = 0; i < count; i++) {
            const struct sample *sample = &profile->tables.samples.items[order[i].id];
            total = add_saturating(total, sample->weight);
            if (weights.count && sample->stack == last_stack) {
                vec_last(&weights) = add_saturating(vec_last(&weights), sample->weight);
                continue;
            }
            last_stack = sample->stack;
            vec_push(&weights, sample->weight);
            json_array (json, NULL)
                for (struct frame_walk walk = frames_from_root(profile, sample->stack);
                     next_frame(profile, &walk);)
                    json_unsigned(json, NULL, profile->frames.items[walk.frame].function);
        }
    json_array (json, "weights")
        vec_each (weight, &weights)
            json_unsigned(json, NULL, *weight);
    return total;
}

static void write_threads(struct json *json, const struct profile *profile)
{
    CLEANUP(thread_samples_free) struct thread_samples samples;
    thread_samples_init(&samples, profile);
    enum weight_unit unit = event_unit(shown_event(profile));
    uint64_t written = 0, busiest = 0, most = 0;
    json_array (json, "profiles")
        for (size_t id = 0; id < profile->tables.threads.count; id++) {
            const struct thread *thread = &profile->tables.threads.items[id];
            size_t count = samples.starts[id + 1] - samples.starts[id];
            if (!count)
                continue;
            AUTO_FREE char *name = xasprintf("%s (pid %" PRId32 ", tid %" PRId32 ")", thread->name,
                                             (int32_t)thread->pid, (int32_t)thread->tid);
            json_begin_object(json, NULL);
            json_string(json, "type", "sampled");
            json_string(json, "name", name);
            json_string(json, "unit", unit == WEIGHT_COUNT ? "none" : weight_unit_name(unit));
            uint64_t total =
                write_samples(json, profile, samples.order + samples.starts[id], count);
            json_unsigned(json, "startValue", 0);
            json_unsigned(json, "endValue", total);
            json_end_object(json);
            if (total > most) {
                most = total;
                busiest = written;
            }
            written++;
        }
    json_unsigned(json, "activeProfileIndex", busiest);
}

void write_speedscope(FILE *out, const struct profile *profile)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(&json, "exporter", "jitsight@" JITSIGHT_VERSION);
    json_optional(&json, "name", profile->log->command);
    json_begin_object(&json, "shared");
    write_frames(&json, profile);
    json_end_object(&json);
    write_threads(&json, profile);
    json_end_object(&json);
}
