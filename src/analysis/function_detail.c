#include "analysis/function_detail.h"

static void add_to_row(detail_row_vec *rows, struct id_map *numbers, uint64_t key,
                       struct detail_row more)
{
    uint32_t number = id_map_number(numbers, key);
    if (number == rows->count)
        vec_push(rows, (struct detail_row){more.frame});
    amount_join(&rows->items[number].self, more.self);
    amount_join(&rows->items[number].total, more.total);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct detail_row *a = left, *b = right;
    int order = COMPARE(b->total.weight, a->total.weight);
    return order ? order : COMPARE(a->frame, b->frame);
}

void function_detail_init(struct function_detail *detail, const struct profile *profile,
                          uint32_t function)
{
    *detail = (struct function_detail){0};
    CLEANUP(id_map_free) struct id_map lines = {0};
    CLEANUP(id_map_free) struct id_map callers = {0};
    vec_each (sample, &profile->tables.samples) {
        struct detail_row row = {.self = amount_of(sample)};
        for (struct frame_walk walk = frames_from_leaf(profile, sample->stack);
             next_frame(profile, &walk);) {
            const struct frame *frame = &profile->frames.items[walk.frame];
            row.frame = walk.frame;
            if (frame->function == function && !row.total.count) {
                row.total = amount_of(sample);
                amount_join(&detail->self, row.self);
                amount_join(&detail->total, row.total);
                add_to_row(&detail->lines, &lines, hash_pair((uintptr_t)frame->file, frame->line),
                           row);
            } else if (!row.total.count) {
                row.self = (struct amount){0};
            } else if (frame->function != function) {
                add_to_row(&detail->callers, &callers, frame->function, row);
                break;
            }
        }
    }
    vec_sort(&detail->lines, heaviest_first);
    vec_sort(&detail->callers, heaviest_first);
}

void function_detail_free(struct function_detail *detail)
{
    vec_free(&detail->lines);
    vec_free(&detail->callers);
}
