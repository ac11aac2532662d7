// What `record` says when it ends, on standard error.
#pragma once

#include "base/error.h"

// Reads the recording back, so the summary is what `report` will say.
void print_record_summary(const char *path, struct warnings *warnings);
