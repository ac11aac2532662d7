// Pyroscope's POST /ingest?name=SERVICE{KEY=VALUE,...}&from=TIME&until=TIME&format=pprof
#include "base/text.h"
#include "output/export/formats.h"
#include "push/protocol.h"

#include <ctype.h>
#include <inttypes.h>

#define VALUE_ENDS ",}" // the name has no way to escape these

static bool check_labels(const struct labelling *labelling, struct error *err)
{
    for (size_t i = 0; i < labelling->label_count; i++)
        if (strpbrk(labelling->labels[i].value, VALUE_ENDS))
            return fail(err, ERR_USAGE, "--label %s: Pyroscope takes no ',' or '}' in a value",
                        labelling->labels[i].key);
    for (const char *at = given_label(labelling, ORIGIN_SERVICE); at && *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_.-/", *at))
            return fail(err, ERR_USAGE,
                        "--label service: Pyroscope takes only letters, digits and _.-/ there");
    return true;
}

static void put_label(struct buffer *name, const char *key, const char *value)
{
    if (value && !strpbrk(value, VALUE_ENDS))
        buffer_format(name, "%s%s=%s", vec_last(name) == '{' ? "" : ",", key, value);
}

// What differs from process to process is in the labels of the samples.
static void put_query(struct buffer *ret, const struct profile *profile,
                      const struct labelling *labelling)
{
    const char *service = given_label(labelling, ORIGIN_SERVICE);
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_format(&name, "%s{", service ? service : "unknown_service");
    put_label(&name, origin_keys[ORIGIN_HOST].plain,
              origin_value(profile, labelling, NULL, ORIGIN_HOST));
    for (size_t i = 0; i < labelling->label_count; i++)
        if (origin_part_of(labelling->labels[i].key) == ORIGIN_PARTS)
            put_label(&name, labelling->labels[i].key, labelling->labels[i].value);
    buffer_u8(&name, '}');
    buffer_append(ret, "name=");
    vec_each (byte, &name)
        buffer_format(ret, isalnum(*byte) ? "%c" : "%%%02X", *byte);
    uint64_t wall_ns = profile->log->wall_minus_clock_ns;
    buffer_format(ret, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=jitsight",
                  (wall_ns + profile->tables.start_ns) / NS_PER_SECOND,
                  (wall_ns + profile->tables.end_ns) / NS_PER_SECOND + 1);
}

static bool read_answer(const struct http_answer *answer, struct buffer *ret_message)
{
    if (!is_success(answer->status))
        buffer_bytes(ret_message, answer->body.items, answer->body.count);
    return false;
}

// The gzip is part of the pprof format, so it is no Content-Encoding.
const struct protocol pyroscope_protocol = {
    .headers = {"Content-Type: application/octet-stream"},
    .retried = {408, 429, 500, 502, 503, 504},
    .check_labels = check_labels,
    .put_query = put_query,
    .write_body = write_labelled_pprof,
    .read_answer = read_answer,
};
