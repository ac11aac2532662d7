#include "output/export/export.h"

#include "analysis/stack_amounts.h"
#include "base/map.h"
#include "base/text.h"
#include "output/terminal.h"
#include "profile/names.h"

static void append_name(struct buffer *label, const char *text, enum label_style style)
{
    (style == LABEL_BESIDE_FILE || style == LABEL_STABLE ? buffer_append : escape_text)(label,
                                                                                        text);
}

// Flame graph tools would take the number for a second count.
static bool ends_in_a_number(const char *text)
{
    const char *space = strrchr(text, ' ');
    return space && !space[1 + strspn(space + 1, "0123456789.")];
}

// A store tells no namesakes apart, so it gets the namespace too. `diff` matches folded stacks with
// a recording by bare names.
static const char *name_for(const struct function *function, enum label_style style,
                            struct buffer *text)
{
    return style == LABEL_FOLDED   ? function->name
           : style == LABEL_STABLE ? qualified_function(function, text)
                                   : function_with_class(function, text);
}

static void make_label(struct buffer *label, const struct function *function, bool has_namesake,
                       enum label_style style)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    label->count = 0;
    append_name(label, *function->name ? name_for(function, style, &name) : UNKNOWN_NAME, style);
    // Code of which nothing is known has no more to say than its name.
    bool is_blank =
        text_equal(function->name, UNKNOWN_NAME) && text_equal(function->library, UNKNOWN_NAME);
    if (has_namesake && !is_blank && (style != LABEL_BESIDE_FILE || !function->file)) {
        CLEANUP(buffer_free) struct buffer text = {0};
        const char *source = function_source(function, &text);
        buffer_append(label, " (");
        append_name(label, source ? source : path_basename(function->library), style);
        buffer_append(label, ")");
    }
    if (function->is_ambiguous)
        buffer_append(label, AMBIGUOUS_MARK);
    if (style != LABEL_FOLDED)
        return;
    if (ends_in_a_number(buffer_text(label)))
        buffer_u8(label, '_');
    vec_each (byte, label)
        if (*byte == ';')
            *byte = ':';
}

static uint32_t count_use(struct id_map *uses, uint64_t key)
{
    uint32_t *count = id_map_slot(uses, key);
    return *count = *count == NO_ID ? 1 : *count + 1;
}

static uint64_t name_key(const struct function *function, enum label_style style)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *name = name_for(function, style, &text);
    return hash_bytes(name, strlen(name), function->is_ambiguous);
}

// What the format's readers tell functions apart by.
static uint64_t label_key(const char *label, const struct function *function,
                          enum label_style style)
{
    if (style != LABEL_BESIDE_FILE)
        return (uintptr_t)label;
    return hash_pair(
        hash_pair((uintptr_t)label, (uintptr_t)function->file),
        hash_pair((uintptr_t)function->library, key_of_pair(function->line, function->column)));
}

const char **label_functions(const struct profile *profile, enum label_style style,
                             struct string_pool *labels)
{
    CLEANUP(id_map_free) struct id_map name_uses = {0};
    CLEANUP(id_map_free) struct id_map label_uses = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    vec_each (function, &profile->functions)
        count_use(&name_uses, name_key(function, style));
    const char **label_of = xcalloc(profile->functions.count, sizeof *label_of);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        make_label(&text, function,
                   style != LABEL_STABLE && id_map_get(&name_uses, name_key(function, style)) > 1,
                   style);
        label_of[i] = pool_text(labels, buffer_text(&text));
        uint32_t uses = count_use(&label_uses, label_key(label_of[i], function, style));
        if (uses > 1 && style != LABEL_STABLE)
            label_of[i] = pool_format(labels, "%s #%u", label_of[i], (unsigned)uses);
    }
    return label_of;
}

void thread_samples_init(struct thread_samples *samples, const struct profile *profile)
{
    const struct sample_tables *tables = &profile->tables;
    size_t thread_count = tables->threads.count;
    samples->order = xcalloc(tables->samples.count, sizeof *samples->order);
    samples->starts = xcalloc(thread_count + 2, sizeof *samples->starts);
    size_t *next = samples->starts + 1; // each ends up at the start of the following thread
    vec_each (sample, &tables->samples)
        next[sample->thread + 1]++;
    for (size_t i = 1; i < thread_count; i++)
        next[i] += next[i - 1];
    for (uint32_t id = 0; id < tables->samples.count; id++) {
        const struct sample *sample = &tables->samples.items[id];
        samples->order[next[sample->thread]++] = (struct sort_entry){sample->time_ns, id};
    }
    for (size_t i = 0; i < thread_count; i++)
        sort_by_key(samples->order + samples->starts[i],
                    samples->starts[i + 1] - samples->starts[i]);
}

void thread_samples_free(struct thread_samples *samples)
{
    free(samples->order);
    free(samples->starts);
}

const struct event_type *shown_event(const struct profile *profile)
{
    uint32_t type = profile->log->types.count == 1 ? 0 : profile->shown_type;
    return type < profile->log->types.count ? &profile->log->types.items[type] : NULL;
}

bool has_equal_weights(const struct profile *profile)
{
    uint64_t each = profile->total_weight / MAX(profile->sample_count, 1);
    return !vec_find(sample, &profile->tables.samples, sample->weight != each * sample->count);
}

// A clock's samples mostly weigh one interval, so a few that do not need not turn every count into
// nanoseconds. Whole intervals serve unless rounding to them would move the shares: by more than
// 0.5%, or in a short profile by more than one sample and 5%.
static uint64_t weight_of_one(const struct profile *profile, const struct amount *amounts)
{
    uint64_t interval = MAX(event_interval_ns(shown_event(profile)), 1), error = 0;
    for (size_t i = 0; i < profile->tables.stacks.count; i++) {
        uint64_t rest = amounts[i].weight % interval;
        error = add_saturating(error, MIN(rest, interval - rest));
    }
    uint64_t whole = profile->total_weight;
    return error <= MAX(whole / 200, MIN(interval, whole / 20)) ? interval : 1;
}

uint64_t *numbers_by_stack(const struct profile *profile)
{
    AUTO_FREE struct amount *amounts = amounts_by_stack(profile);
    uint64_t *numbers = xcalloc(profile->tables.stacks.count, sizeof *numbers);
    bool counts_suffice = has_equal_weights(profile);
    uint64_t one = weight_of_one(profile, amounts);
    for (size_t i = 0; i < profile->tables.stacks.count; i++)
        numbers[i] =
            counts_suffice ? amounts[i].count : add_saturating(amounts[i].weight, one / 2) / one;
    return numbers;
}
