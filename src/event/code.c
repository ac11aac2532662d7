#include "event/code.h"

#include "base/search.h"

void code_source_destroy(struct code_source *source)
{
    if (!source)
        return;
    vec_free(&source->events);
    source->ops->destroy(source);
}

const struct code_position *code_position_at(const struct code_details *details, uint64_t offset)
{
    size_t before =
        count_before(i, details->position_count, details->positions[i].offset <= offset);
    return before ? &details->positions[before - 1] : NULL;
}
