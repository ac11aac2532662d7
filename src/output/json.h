// Writes JSON as it goes. `key` is NULL inside an array and at the top.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out; // set by the caller; the rest starts as zeros
    bool needs_comma;
    unsigned depth;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json); // The outermost ends the line.
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

// NULL is null. Bad UTF-8 becomes U+FFFD. The result is also safe inside an HTML script element and
// on a terminal.
void json_string(struct json *json, const char *key, const char *value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value); // null unless finite
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
// As text, since a JSON reader's numbers cannot hold every address.
void json_address(struct json *json, const char *key, uint64_t address);
