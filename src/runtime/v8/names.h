// V8's grammar, for the programs that embed it.
#pragma once

#include "space/runtime.h"

extern const struct runtime v8_runtime;

static inline bool v8_parse_name(const char *raw, struct parsed_name *ret)
{
    return v8_runtime.grammar(raw, ret);
}
