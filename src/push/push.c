#include "push/push.h"

#include "base/parallel.h"
#include "base/text.h"
#include "os/folders.h"
#include "output/export/gzip.h"
#include "output/redact.h"
#include "push/containers.h"

#include <unistd.h>

#define RECORDING_NAME "recording"

enum { MAX_WAITING_INTERVALS = 32 };

struct interval {
    int fd;
    char *own_path; // to be deleted once it is spooled; or NULL
    struct containers containers;
    uint64_t wall_minus_clock_ns; // at its end; 0 for one of an earlier run
};

struct push {
    struct record_consumer consumer;
    struct push_options options;
    const struct protocol *protocol;
    struct http *http;
    struct request_spool spool;
    struct sender *sender;
    char *recording_path;
    struct containers containers; // of the interval that is being recorded
    pthread_t thread;
    bool has_thread;
    struct error failure; // to start one

    pthread_mutex_t lock;
    pthread_cond_t has_news;
    VEC(struct interval) waiting;
    size_t overrun_count; // dropped, since too many were waiting
    bool is_finishing;
};

static void encode_request(const struct push *push, const struct profile *profile,
                           const struct interval *interval, struct buffer *ret)
{
    struct labelling labelling = push->options.labelling;
    labelling.container_of = containers_find;
    labelling.context = &interval->containers;
    if (push->protocol->put_query)
        push->protocol->put_query(ret, profile, &labelling);
    buffer_u8(ret, '\n');
    AUTO_FREE char *body = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&body, &size);
    if (!memory)
        out_of_memory();
    FILE *packed = gzip_stream(memory);
    push->protocol->write_body(packed, profile, &labelling);
    fclose(packed);
    if (fclose(memory) != 0)
        out_of_memory();
    buffer_bytes(ret, body, size);
}

static bool write_request(const struct push *push, struct profile *profile,
                          const struct interval *interval, struct spooled *ret, struct error *err)
{
    struct event_log *log = &profile->replay.source->log;
    uint64_t time_ns = log->wall_minus_clock_ns + profile->tables.start_ns;
    // The machine may have slept, or had its clock set, since the recorder began.
    if (interval->wall_minus_clock_ns)
        log->wall_minus_clock_ns = interval->wall_minus_clock_ns;
    CLEANUP(redaction_free) struct redaction redaction = {0};
    redact_profile(&redaction, profile);
    CLEANUP(buffer_free) struct buffer request = {0};
    encode_request(push, profile, interval, &request);
    return request_spool_write(&push->spool, time_ns, &request, ret, err);
}

static void discard(struct interval *interval)
{
    if (interval->own_path)
        unlink(interval->own_path);
    free(interval->own_path);
    close_descriptor(&interval->fd);
    containers_free(&interval->containers);
}

// The recording goes before the request can be sent, or a restart might send it once more.
static void spool_interval(struct push *push, struct interval *interval)
{
    struct spooled request = {0};
    struct error err;
    // By now --keep may have deleted the file.
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", interval->fd);
    CLEANUP(warnings_free) struct warnings ignored = WARNINGS_INIT;
    struct profile *profile = profile_load(
        &(struct profile_options){.input.path = path, .needs_lines = true}, &ignored, &err);
    bool ok = profile &&
              (!profile->sample_count || write_request(push, profile, interval, &request, &err));
    profile_destroy(profile);
    discard(interval);
    if (!ok)
        sender_note_drop(push->sender, err.text);
    else if (request.disk_bytes)
        sender_add(push->sender, request);
}

static void *run(void *argument)
{
    struct push *push = argument;
    for (bool is_last = false; !is_last;) {
        pthread_mutex_lock(&push->lock);
        while (!push->waiting.count && !push->is_finishing)
            pthread_cond_wait(&push->has_news, &push->lock);
        AUTO_VEC VEC(struct interval) intervals = {0};
        vec_append(&intervals, push->waiting.items, push->waiting.count);
        size_t overrun_count = push->overrun_count;
        push->waiting.count = push->overrun_count = 0;
        is_last = push->is_finishing;
        pthread_mutex_unlock(&push->lock);
        vec_each (interval, &intervals)
            spool_interval(push, interval);
        while (overrun_count--)
            sender_note_drop(push->sender, "intervals come faster than they can be prepared, and "
                                           "a longer --rotate avoids that");
        push->options.show_warnings(push->options.warnings);
    }
    return NULL;
}

static void begin(void *context)
{
    struct push *push = context;
    push->has_thread = sender_start(push->sender, &push->failure) &&
                       start_thread(&push->thread, run, push, &push->failure);
    push->consumer.should_stop = !push->has_thread;
}

static void end(void *context)
{
    struct push *push = context;
    pthread_mutex_lock(&push->lock);
    push->is_finishing = true;
    pthread_cond_signal(&push->has_news);
    pthread_mutex_unlock(&push->lock);
}

static void note_change(void *context, const struct space_event *change)
{
    containers_note_change(&((struct push *)context)->containers, change);
}

static void note_sample(void *context, const struct process *process)
{
    containers_note_sample(&((struct push *)context)->containers, process);
}

static void borrow_file(void *context, int fd, const char *path)
{
    struct push *push = context;
    struct interval interval = {.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                .own_path = push->options.keeps_recordings ? NULL : xstrdup(path),
                                .containers = push->containers,
                                .wall_minus_clock_ns =
                                    clock_now_ns(CLOCK_REALTIME) - monotonic_now_ns()};
    push->containers = (struct containers){0};
    pthread_mutex_lock(&push->lock);
    bool has_room = push->waiting.count < MAX_WAITING_INTERVALS;
    if (has_room)
        vec_push(&push->waiting, interval);
    push->overrun_count += !has_room;
    pthread_cond_signal(&push->has_news);
    pthread_mutex_unlock(&push->lock);
    if (!has_room)
        discard(&interval);
}

// A recorder that was killed has left its last interval, up to its last flush.
static void spool_left_over(int folder_fd, const char *entry, void *context)
{
    struct push *push = context;
    const char *digits = after_prefix(entry, RECORDING_NAME ".");
    uint64_t number;
    if (!digits || !parse_decimal(digits, &number))
        return;
    struct interval interval = {.fd = openat(folder_fd, entry, O_RDONLY | O_NOFOLLOW | O_CLOEXEC),
                                .own_path = xasprintf("%s/%s", push->spool.path, entry)};
    if (lseek(interval.fd, 0, SEEK_END) == 0)
        discard(&interval);
    else
        spool_interval(push, &interval);
}

static bool prepare(struct push *push, struct error *err)
{
    const struct push_options *options = &push->options;
    push->http = http_create(options->url, OTLP_DEFAULT_PATH, options->ca_file, err);
    if (!push->http)
        return false;
    const char *name = http_name(push->http);
    push->protocol = ends_with(name, "/ingest") ? &pyroscope_protocol : &otlp_protocol;
    CLEANUP(pool_free) struct string_pool strings = {0};
    AUTO_VEC header_vec headers = {0};
    if ((push->protocol->check_labels && !push->protocol->check_labels(&options->labelling, err)) ||
        !credentials_read(&options->credentials, &headers, &strings, err))
        return false;
    // What was meant for one store, or is of one service, must not go to or count for another.
    const char *service = given_label(&options->labelling, ORIGIN_SERVICE);
    const char *key = pool_format(&strings, "%s %s", options->url, service ? service : "");
    return request_spool_open(&push->spool, options->spool_path, hash_bytes(key, strlen(key), 0),
                              options->spool_bytes, err);
}

struct push *push_open(const struct push_options *options, struct error *err)
{
    struct push *push = xmalloc(sizeof *push);
    *push = (struct push){.consumer = {.files = {.borrow = borrow_file,
                                                 .note_change = note_change,
                                                 .note_sample = note_sample,
                                                 .context = push},
                                       .begin = begin,
                                       .end = end},
                          .options = *options,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_news = PTHREAD_COND_INITIALIZER};
    if (!prepare(push, err)) {
        push_destroy(push);
        return NULL;
    }
    push->recording_path = xasprintf("%s/" RECORDING_NAME, push->spool.path);
    push->sender = sender_create(&(struct sender_options){.http = push->http,
                                                          .spool = &push->spool,
                                                          .protocol = push->protocol,
                                                          .credentials = options->credentials,
                                                          .tell = options->tell});
    for_each_entry(push->spool.fd, ".", spool_left_over, push);
    return push;
}

struct record_consumer *push_consumer(struct push *push)
{
    return &push->consumer;
}

const char *push_store_name(const struct push *push)
{
    return http_name(push->http);
}

const char *push_spool_path(const struct push *push)
{
    return push->spool.path;
}

const char *push_recording_path(const struct push *push)
{
    return push->recording_path;
}

bool push_finish(struct push *push, struct push_counts *ret, struct error *err)
{
    end(push);
    if (push->has_thread)
        pthread_join(push->thread, NULL);
    vec_each (interval, &push->waiting)
        spool_interval(push, interval);
    *ret = sender_finish(push->sender);
    return !push->failure.kind || fail(err, push->failure.kind, "%s", push->failure.text);
}

void push_destroy(struct push *push)
{
    if (!push)
        return;
    http_destroy(push->http);
    request_spool_close(&push->spool);
    containers_free(&push->containers);
    vec_free(&push->waiting);
    free(push->recording_path);
    free(push);
}
