// What an event's name, such as "cycles:upp", tells of it.
#pragma once

#include "event/log.h"

#define UNTOLD_EVENT "samples"

struct event_type event_type_named(const char *name, bool has_periods, struct string_pool *strings);
