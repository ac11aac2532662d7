#include "output/folded.h"

#include "base/map.h"
#include "base/text.h"
#include "output/terminal.h"

#include <inttypes.h>

struct folded_line {
    const char *stack;
    uint64_t count;
};

// The format has no escapes, so ';' becomes ':' and control characters are spelled out.
static const char *frame_label(const struct function *function, bool has_namesake,
                               struct string_pool *labels)
{
    CLEANUP(buffer_free) struct buffer label = {0};
    CLEANUP(buffer_free) struct buffer source_text = {0};
    escape_text(&label, *function->name ? function->name : UNKNOWN_NAME);
    const char *source = function_source(function, &source_text);
    if (has_namesake) {
        buffer_append(&label, " (");
        escape_text(&label, source ? source : path_basename(function->library));
        buffer_append(&label, ")");
    }
    if (function->is_ambiguous)
        buffer_append(&label, AMBIGUOUS_MARK);
    vec_each (byte, &label)
        if (*byte == ';')
            *byte = ':';
    return pool_text(labels, buffer_text(&label));
}

// A frame is only a name here, so namesakes get their source too, lest they merge.
static const char **label_functions(const struct profile *profile, struct string_pool *labels)
{
    CLEANUP(id_map_free) struct id_map uses = {0};
    vec_each (function, &profile->functions) {
        uint32_t *count = id_map_slot(&uses, (uintptr_t)function->name + function->is_ambiguous);
        *count = *count == NO_ID ? 1 : *count + 1;
    }
    const char **label_of = xcalloc(profile->functions.count, sizeof *label_of);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        bool has_namesake =
            id_map_get(&uses, (uintptr_t)function->name + function->is_ambiguous) > 1;
        label_of[i] = frame_label(function, has_namesake, labels);
    }
    return label_of;
}

static int by_stack(const void *left, const void *right)
{
    return strcmp(((const struct folded_line *)left)->stack,
                  ((const struct folded_line *)right)->stack);
}

void write_folded(FILE *out, const struct profile *profile)
{
    CLEANUP(pool_free) struct string_pool labels = {0};
    CLEANUP(pool_free) struct string_pool stacks = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    AUTO_FREE const char **label_of = label_functions(profile, &labels);
    VEC(struct folded_line) lines = {0};
    vec_each (sample, &profile->tables.samples) {
        text.count = 0;
        for (struct frame_walk walk = frames_from_root(profile, sample->stack);
             next_frame(profile, &walk);) {
            if (text.count)
                buffer_u8(&text, ';');
            buffer_append(&text, label_of[profile->frames.items[walk.frame].function]);
        }
        uint32_t id = pool_id(&stacks, buffer_text(&text), text.count);
        while (id >= lines.count)
            vec_push(&lines, (struct folded_line){stacks.strings.items[id]});
        lines.items[id].count += sample->count;
    }
    vec_sort(&lines, by_stack);
    vec_each (line, &lines)
        fprintf(out, "%s %" PRIu64 "\n", line->stack, line->count);
    vec_free(&lines);
}
