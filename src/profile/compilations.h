// Finding every compilation of some functions, sampled or not.
#pragma once

#include "space/space.h"

// Equal for all the compilations of one function.
uint64_t function_name_key(const struct function_name *function);

// Whether the code is a function's and its runtime logged when it came. If so, names it in `ret`.
// A perf map does not count: it may repeat a dump, and a recording keeps only its sampled lines.
bool describe_compilation(struct space *space, const struct jit_code *code, struct arena *arena,
                          struct code_details *ret);
