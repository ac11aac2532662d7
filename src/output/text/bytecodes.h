// An interpreter's handlers, as text and as JSON.
#pragma once

#include "analysis/annotate/bytecodes.h"
#include "output/json.h"
#include "output/terminal.h"

void print_bytecodes(const struct terminal *terminal, const struct bytecodes *bytecodes,
                     size_t limit);
// The members "in_handlers" and "handlers".
void json_bytecodes(struct json *json, const struct bytecodes *bytecodes, size_t limit);
