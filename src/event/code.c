#include "event/code.h"

void code_source_destroy(struct code_source *source)
{
    if (!source)
        return;
    vec_free(&source->events);
    source->ops->destroy(source);
}

const struct code_position *code_position_at(const struct code_details *details, uint64_t offset)
{
    size_t low = 0, high = details->position_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (details->positions[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &details->positions[low - 1] : NULL;
}
