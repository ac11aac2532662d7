// Generated code that an interpreter jumps to runs in the interpreter's frame, and so has its rule.
#pragma once

#include "space/runtime.h"
#include "unwind/arch.h"

// The rule for the body of the shape's host in the runtime's binary, or RULE_NONE. It reads all of
// the binary's exports, so keep the result.
struct unwind_rule host_frame_rule(const struct arch *arch, struct module *binary,
                                   const struct frame_shape *shape);
