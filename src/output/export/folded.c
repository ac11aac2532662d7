#include "format/text/folded.h"
#include "analysis/stack_amounts.h"
#include "output/export/export.h"
#include "output/export/formats.h"

#include <inttypes.h>

#define NEARLY_ONE 1.1

// A line is kept as the numbers of its labels, since its text may be far larger than the profile.
struct folded_line {
    const uint32_t *labels; // from the root
    uint32_t depth;
    uint64_t count;
};

struct folder {
    const struct profile *profile;
    struct string_pool labels;
    uint32_t *label_of_function;
    VEC(struct folded_line) lines;
    struct hash_index index;
    struct arena arena;
    u32_vec scratch;
};

static void add_stack(struct folder *folder, uint32_t stack, uint64_t count)
{
    const struct profile *profile = folder->profile;
    u32_vec *labels = &folder->scratch;
    labels->count = 0;
    for (struct frame_walk walk = frames_from_root(profile, stack); next_frame(profile, &walk);)
        vec_push(labels, folder->label_of_function[profile->frames.items[walk.frame].function]);

    size_t size = labels->count * sizeof *labels->items;
    uint64_t hash = hash_bytes(labels->items, size, 0);
    index_each (id, &folder->index, hash) {
        struct folded_line *line = &folder->lines.items[id];
        if (line->depth == labels->count && (!size || !memcmp(line->labels, labels->items, size))) {
            line->count = add_saturating(line->count, count);
            return;
        }
    }
    index_add(&folder->index, hash, (uint32_t)folder->lines.count);
    vec_push(&folder->lines, (struct folded_line){arena_copy(&folder->arena, labels->items, size),
                                                  (uint32_t)labels->count, count});
}

// The order of the lines' text.
static int by_stack(const void *left, const void *right, void *labels)
{
    const struct folded_line *a = left, *b = right;
    uint32_t at = 0, shared = MIN(a->depth, b->depth);
    while (at < shared && a->labels[at] == b->labels[at])
        at++;
    if (at == shared)
        return COMPARE(a->depth, b->depth);
    const unsigned char *x = ((const unsigned char **)labels)[a->labels[at]];
    const unsigned char *y = ((const unsigned char **)labels)[b->labels[at]];
    for (; *x && *x == *y; x++)
        y++;
    return COMPARE(*x ? *x : at + 1 < a->depth ? ';' : 0, *y ? *y : at + 1 < b->depth ? ';' : 0);
}

// `diff` must know how few samples stand behind large numbers. To tools that know no comments, the
// last word makes this a stack without samples.
static void write_sample_weight(FILE *out, const struct folder *folder)
{
    double total = 0;
    vec_each (line, &folder->lines)
        total += (double)line->count;
    double weight = total / MAX(effective_sample_count(folder->profile), 1.0);
    if (weight > NEARLY_ONE)
        fprintf(out, FOLDED_WEIGHT_COMMENT "%.2f here 0\n", weight);
}

void write_folded(FILE *out, const struct profile *profile)
{
    AUTO_FREE uint32_t *numbers = xcalloc(profile->functions.count, sizeof *numbers);
    struct folder folder = {.profile = profile, .label_of_function = numbers};
    AUTO_FREE const char **label_of = label_functions(profile, LABEL_FOLDED, &folder.labels);
    for (size_t i = 0; i < profile->functions.count; i++)
        numbers[i] = pool_id(&folder.labels, label_of[i], strlen(label_of[i]));
    AUTO_FREE uint64_t *counts = numbers_by_stack(profile);
    for (uint32_t stack = 0; stack < profile->tables.stacks.count; stack++)
        if (counts[stack])
            add_stack(&folder, stack, counts[stack]);

    const char **texts = folder.labels.strings.items;
    if (folder.lines.count)
        qsort_r(folder.lines.items, folder.lines.count, sizeof *folder.lines.items, by_stack,
                texts);
    write_sample_weight(out, &folder);
    vec_each (line, &folder.lines) {
        if (line->depth && *texts[line->labels[0]] == '#') // or it would be a comment
            putc_unlocked('_', out);
        for (uint32_t i = 0; i < line->depth && !ferror_unlocked(out); i++) {
            fputs_unlocked(texts[line->labels[i]], out);
            putc_unlocked(i + 1 < line->depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", line->count);
    }
    pool_free(&folder.labels);
    vec_free(&folder.lines);
    index_free(&folder.index);
    arena_free(&folder.arena);
    vec_free(&folder.scratch);
}
