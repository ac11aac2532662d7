#pragma once

#include "event/log.h"
#include "output/terminal.h"

// Prints the crashes among the log's markers, if there are any.
void print_crashes(const struct terminal *terminal, const struct event_log *log);
