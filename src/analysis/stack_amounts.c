#include "analysis/stack_amounts.h"

struct amount *amounts_by_stack(const struct profile *profile)
{
    struct amount *amounts = xcalloc(profile->tables.stacks.count, sizeof *amounts);
    vec_each (sample, &profile->tables.samples)
        amount_add(&amounts[sample->stack], sample);
    return amounts;
}
