// Whose tier a sample counts for. The leaf seldom says: it may be a bytecode handler, a stub or the
// runtime, working for a function further up.
#pragma once

#include "analysis/stack_amounts.h"

// The innermost location that `is_program_code`, or an interpreter below it that does not say what
// it runs. The leaf if there is neither.
const struct location *charged_location(const struct profile *profile, uint32_t stack_id);
