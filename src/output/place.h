// Places in a running process, as text and as JSON.
#pragma once

#include "event/place.h"
#include "output/json.h"
#include "output/terminal.h"

// "parse", or "libc.so.6+0x2724a" where there is no name.
void put_place_name(struct buffer *ret, const struct place *place);
// "optimized (TurboFan)", or the library's file name for ordinary native code.
void put_place_origin(struct buffer *ret, const struct place_function *function);
// "parse+0x1c at parser.c:40 in libparser.so"
void put_place(struct buffer *ret, const struct place *place);

// Adds "function", "source", "library", "tier" and "tier_word" to the open object.
void json_place_function(struct json *json, const struct place_function *function);
// "FILE:LINE", or null without a file.
void json_source(struct json *json, const char *key, const char *file, uint32_t line);
