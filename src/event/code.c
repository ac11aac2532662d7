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

const struct inlined_call *code_leave_inlined(const struct code_details *details,
                                              struct code_position *position)
{
    if (position->inlined >= details->inline_count)
        return NULL;
    const struct inlined_call *call = &details->inlines[position->inlined];
    *position =
        (struct code_position){.file = call->call_file,
                               .line = call->call_line,
                               .inlined = call->caller < position->inlined ? call->caller : NO_ID};
    return call;
}
