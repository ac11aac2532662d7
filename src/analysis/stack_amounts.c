#include "analysis/stack_amounts.h"

struct amount *amounts_by_stack(const struct profile *profile)
{
    struct amount *amounts = xcalloc(profile->tables.stacks.count, sizeof *amounts);
    vec_each (sample, &profile->tables.samples)
        amount_add(&amounts[sample->stack], sample);
    return amounts;
}

double effective_sample_count(const struct profile *profile)
{
    double squares = 0, whole = (double)profile->total_weight;
    vec_each (sample, &profile->tables.samples) {
        const struct event_type *type = &profile->log->types.items[sample->type];
        double each = (double)sample->weight / MAX(sample->count, 1);
        if (type->perf_type == IMPORTED_EVENT_TYPE && type->rate)
            each = (double)type->rate;
        squares += (double)sample->weight * each;
    }
    squares *= MAX(profile->replay.source->hidden_sample_weight, 1.0);
    return squares > 0 ? whole * whole / squares : 0;
}
