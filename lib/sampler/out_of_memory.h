// Where the program would exit for lack of memory, the library must not. All its work is done on
// threads of its own, so the one that runs out stops for good, and the callers get an error.
#pragma once

#include <stdbool.h>

bool has_run_out_of_memory(void);
