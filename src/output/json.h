// Writes JSON as it goes. `key` is NULL inside an array and at the top.
#pragma once

#include "base/string_pool.h"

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

// Each puts what the statement after it writes into brackets. That must not break or return.
#define json_object(json, key) JSON_SCOPE_(object, json, key, __COUNTER__)
#define json_array(json, key) JSON_SCOPE_(array, json, key, __COUNTER__)
#define JSON_SCOPE_(kind, json, key, n) JSON_NAMED_SCOPE_(kind, json, key, n)
#define JSON_NAMED_SCOPE_(kind, json, key, n)                                                      \
    for (bool open_##n = (json_begin_##kind(json, key), true); open_##n;                           \
         open_##n = false, json_end_##kind(json))
// An array with an object for each item of a vector.
#define json_each_object(json, key, item, vec)                                                     \
    json_array (json, key)                                                                         \
        vec_each (item, vec)                                                                       \
            json_object (json, NULL)

// NULL is null. Bad UTF-8 becomes U+FFFD. The result is also safe inside an HTML script element and
// on a terminal.
void json_string(struct json *json, const char *key, const char *value);
void json_optional(struct json *json, const char *key, const char *value); // Nothing for NULL.
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value); // null unless finite
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
// As text, since a JSON reader's numbers cannot hold every address.
void json_address(struct json *json, const char *key, uint64_t address);
void json_strings(struct json *json, const char *key, const struct string_pool *pool); // An array.
