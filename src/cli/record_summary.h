// What `record` says when it ends, on standard error.
#pragma once

#include "record/record_command.h"

// Reads the recording back, so the summary is what `report` will say.
void print_record_summary(const struct record_options *options,
                          const struct record_outcome *outcome, struct warnings *warnings);
