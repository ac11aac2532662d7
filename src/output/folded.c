#include "output/folded.h"

#include "output/export.h"

#include <inttypes.h>

struct folded_line {
    const char *stack;
    uint64_t count;
};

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
    AUTO_FREE const char **label_of = label_functions(profile, LABEL_FOLDED, &labels);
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
