// Where to stop for the calls of a piece of generated code.
#pragma once

#include "event/code.h"

// The offset of an instruction that every call reaches with the stack as its caller left it.
// `details` should have the code's bytes.
uint32_t code_entry_offset(const struct code_details *details);
