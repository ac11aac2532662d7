// Places in a running process, as JSON.
#pragma once

#include "event/place.h"
#include "output/json.h"
#include "output/terminal.h"

// Adds "function", "source", "library", "tier" and "tier_word" to the open object.
void json_place_function(struct json *json, const struct place_function *function);
// "FILE:LINE", or null without a file.
void json_source(struct json *json, const char *key, const char *file, uint32_t line);
