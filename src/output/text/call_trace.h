// A traced call as a tree. The trace must have an entry.
#pragma once

#include "output/json.h"
#include "output/terminal.h"
#include "trace/call_trace.h"

// Equal calls in a row are printed once, with their number.
void print_call_trace(const struct terminal *terminal, const struct call_trace *trace);
// Adds its fields to the open object.
void json_call_trace(struct json *json, const struct call_trace *trace);
