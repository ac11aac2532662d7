#include "cli/record_push.h"

#include "base/text.h"
#include "cli/console.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <unistd.h>

enum {
    MIN_SPOOL_BYTES = 16 * 1024,
    // The push deletes its own recordings long before the rotation would.
    LISTED_OWN_RECORDINGS = 100,
};

// Both kinds of store take such a key.
static bool is_label_key(const char *key)
{
    for (const char *at = key; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' && *at != '.')
            return false;
    return isalpha((unsigned char)*key);
}

static bool means_the_same(const char *key, const char *other)
{
    return text_equal(key, other) ||
           (origin_part_of(key) != ORIGIN_PARTS && origin_part_of(key) == origin_part_of(other));
}

static bool read_label(struct record_push *record, const char *text, struct error *err)
{
    const char *equals = strchrnul(text, '=');
    struct label label = {pool_slice(&record->strings, text, (size_t)(equals - text)), equals + 1};
    if (!*equals || !*label.value || !is_label_key(label.key))
        return fail(err, ERR_USAGE,
                    "--label takes KEY=VALUE, with a key of letters, digits, '_' and '.', not '%s'",
                    text);
    CLEANUP(buffer_free) struct buffer value = {0};
    escape_text(&value, label.value);
    label.value = pool_text(&record->strings, buffer_text(&value));
    if (vec_find(earlier, &record->labels, means_the_same(earlier->key, label.key)))
        return fail(err, ERR_USAGE, "the label '%s' is given twice", label.key);
    vec_push(&record->labels, label);
    return true;
}

// NULL if there is no home.
static const char *default_spool(struct string_pool *strings)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    return state && *state == '/' ? pool_format(strings, "%s/jitsight", state)
           : home && *home == '/' ? pool_format(strings, "%s/.local/state/jitsight", home)
                                  : NULL;
}

static bool read_options(struct record_push *record, struct call *call, struct push_options *ret)
{
    vec_each (given, &call->options)
        if (text_equal(given->spec->name, "label") && !read_label(record, given->value, &call->err))
            return false;
    const char *spool = option_text(call, "spool");
    *ret = (struct push_options){
        .url = option_text(call, "push"),
        .ca_file = option_text(call, "push-ca"),
        .credentials = {.text = pool_text(&record->strings, getenv(HEADERS_VARIABLE)),
                        .path = option_text(call, "push-headers")},
        .labelling = {.labels = record->labels.items, .label_count = record->labels.count},
        .spool_path = spool ? spool : default_spool(&record->strings),
        .spool_bytes = PUSH_SPOOL_BYTES,
        .keeps_recordings = option_given(call, "output"),
        .tell = print_error,
        .show_warnings = print_warnings,
        .warnings = &call->warnings};
    unsetenv(HEADERS_VARIABLE); // It is none of the command's business.
    // As with curl's -H. A message that named the missing file would put the secret into a log.
    const char *path = ret->credentials.path;
    if (path && strchr(path, ':') && access(path, F_OK) != 0)
        return fail(
            &call->err, ERR_USAGE,
            "--push-headers names no file; put a header into one, or into " HEADERS_VARIABLE);
    if (!ret->spool_path || !*ret->spool_path)
        return fail(&call->err, ERR_USAGE, "--push needs a folder for its spool; give --spool");
    if (option_given(call, "keep") && !ret->keeps_recordings)
        return fail(&call->err, ERR_USAGE,
                    "--push keeps recordings only with -o, which is missing");
    return option_size(call, "spool-size", MIN_SPOOL_BYTES, INT64_MAX, &ret->spool_bytes);
}

static bool refuse_without_push(struct call *call)
{
    static const char *const names[] = {"label", "push-headers", "push-ca", "spool", "spool-size"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (option_given(call, names[i]))
            return fail(&call->err, ERR_USAGE, "--%s goes only with --push", names[i]);
    return true;
}

// A store adds up the profiles of many machines, so they are in time and not in cycles.
static void set_defaults(struct sampler_options *sampler)
{
    static const struct event_request clock = {"cpu-clock", PERF_TYPE_SOFTWARE,
                                               PERF_COUNT_SW_CPU_CLOCK};
    if (!sampler->rate_hz && !sampler->period)
        sampler->rate_hz = PUSH_RATE_HZ;
    if (!sampler->event_count) {
        sampler->events = &clock;
        sampler->event_count = 1;
    }
}

bool record_push_open(struct record_push *ret, struct call *call, struct record_options *options)
{
    *ret = (struct record_push){0};
    if (!option_given(call, "push"))
        return refuse_without_push(call);
    if (options->sampler.event_count > 1)
        return fail(&call->err, ERR_USAGE, "--push sends one event, and several are given");
    struct push_options push_options;
    if (!read_options(ret, call, &push_options) ||
        !(ret->push = push_open(&push_options, &call->err)))
        return false;
    set_defaults(&options->sampler);
    options->consumer = push_consumer(ret->push);
    if (!push_options.keeps_recordings) {
        options->path = push_recording_path(ret->push);
        options->kept_files = LISTED_OWN_RECORDINGS;
    }
    return true;
}

bool record_push_finish(struct record_push *record, bool is_quiet, struct error *err)
{
    if (!record->push)
        return true;
    struct push_counts counts;
    bool ok = push_finish(record->push, &counts, err);
    if (is_quiet && !counts.waiting && !counts.dropped)
        return ok;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format(&text, "intervals for %s: %" PRIu64 " sent, %" PRIu64 " dropped",
                  push_store_name(record->push), counts.sent, counts.dropped);
    if (counts.waiting)
        buffer_format(&text, ", %" PRIu64 " left in %s for the next run", counts.waiting,
                      push_spool_path(record->push));
    print_error(buffer_text(&text));
    return ok;
}

void record_push_free(struct record_push *record)
{
    push_destroy(record->push);
    vec_free(&record->labels);
    pool_free(&record->strings);
}
