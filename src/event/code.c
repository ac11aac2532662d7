#include "event/code.h"

void code_source_destroy(struct code_source *source)
{
    if (!source)
        return;
    vec_free(&source->events);
    source->ops->destroy(source);
}
