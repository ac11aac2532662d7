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
    vec_each (sample, &profile->tables.samples)
        squares += (double)sample->weight * (double)sample->weight / MAX(sample->count, 1);
    squares *= MAX(profile->replay.source->hidden_sample_weight, 1.0);
    return squares > 0 ? whole * whole / squares : 0;
}
