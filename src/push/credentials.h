// The headers that a store wants, such as Authorization. No message ever quotes them.
#pragma once

#include "push/http.h"

#define HEADERS_VARIABLE "JITSIGHT_PUSH_HEADERS"

// Each has lines of "Name: value", and may be NULL.
struct credentials {
    const char *text; // of the variable
    const char *path; // of a file, which is read for each request, since tokens are renewed
};

// Appends the headers, whose strings go in `strings`.
bool credentials_read(const struct credentials *credentials, header_vec *ret,
                      struct string_pool *strings, struct error *err);
// Whether a server's message repeats what it was given in one of the headers.
bool quotes_a_header(const char *message, const header_vec *headers);
