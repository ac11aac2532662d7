// What the two kinds of store want to be sent, and what their answers mean.
#pragma once

#include "output/export/origin.h"
#include "push/http.h"

#include <stdio.h>

#define OTLP_DEFAULT_PATH "/v1development/profiles"

struct protocol {
    const char *headers[3];
    long retried[8]; // statuses; both lists end with 0

    bool (*check_labels)(const struct labelling *labelling, struct error *err); // or NULL
    // Appends what is to be added to the URL's query. Or NULL.
    void (*put_query)(struct buffer *ret, const struct profile *profile,
                      const struct labelling *labelling);
    void (*write_body)(FILE *out, const struct profile *profile, const struct labelling *labelling);
    // Appends what the answer has to say. Returns whether it took less than all despite its status.
    bool (*read_answer)(const struct http_answer *answer, struct buffer *ret_message);
};

extern const struct protocol otlp_protocol, pyroscope_protocol;

static inline bool is_success(long status)
{
    return status / 100 == 2;
}
