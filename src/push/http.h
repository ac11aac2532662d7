// POST requests to one URL, through libcurl. That takes long to load, so it is loaded only here.
// One thread at a time.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdatomic.h>

struct http;

// `default_path` serves a URL that has none. `ca_file` may be NULL.
struct http *http_create(const char *url, const char *default_path, const char *ca_file,
                         struct error *err);
void http_destroy(struct http *http); // Accepts NULL.
// For messages: the URL without its query, which may hold a secret.
const char *http_name(const struct http *http);

typedef VEC(const char *) header_vec;

struct http_request {
    const char *query; // escaped, and added to the URL's own; or empty
    const header_vec *headers;
    const void *body;
    size_t body_bytes;
    const _Atomic uint64_t *give_up_ns; // another thread may bring this forward
};

struct http_answer {
    long status;
    uint64_t retry_after_ns; // or 0
    struct buffer body;      // its start; the caller frees it
};

// False if no answer came. No redirection is followed.
bool http_post(struct http *http, const struct http_request *request, struct http_answer *ret,
               struct error *err);
