// Which script a running interpreter was started with.
#pragma once

#include "space/space.h"

// As its command line has it, of which nothing else is taken. NULL if it has none, has ended, or
// runs another program by now. The caller frees it.
char *read_script(const struct process *process);
