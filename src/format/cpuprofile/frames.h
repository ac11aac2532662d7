// The frames of JavaScript's own profilers, whose names also reach pprof files.
#pragma once

#include "event/log.h"

// Completes a frame that stands for no function, as "(idle)" does. False if it is none of those.
bool describe_pseudo_frame(struct named_frame *frame);
// Completes a frame of which the name, the file and the start are set as they were written.
// `has_place` is whether it has a line, as all but builtins do.
void describe_script_frame(struct named_frame *frame, bool has_place, struct string_pool *strings);
