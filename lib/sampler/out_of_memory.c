#include "sampler/out_of_memory.h"

#include <stdatomic.h>
#include <unistd.h>

static atomic_bool has_run_out;

// Takes the place of the program's.
_Noreturn void out_of_memory(void);
_Noreturn void out_of_memory(void)
{
    has_run_out = true;
    for (;;)
        pause();
}

bool has_run_out_of_memory(void)
{
    return has_run_out;
}
