#include "push/sender.h"

#include "base/parallel.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_SECONDS = 60,
    LONGEST_OBEYED_SECONDS = 3600, // of a Retry-After
    GRACE_SECONDS = 3,
    REPEAT_SECONDS = 60, // trouble of one kind is told no more often
    QUOTED_BYTES = 200,
};

enum verdict {
    ACCEPTED,
    TRY_AGAIN,
    REFUSED_CONTENT, // the next request may well do
    REFUSED_CLIENT,  // no request will do until somebody mends our credentials or the URL
};

enum trouble { TROUBLE_DELAY, TROUBLE_REFUSAL, TROUBLE_FULL, TROUBLE_OWN, TROUBLE_NOTE, TROUBLES };

struct outcome {
    enum verdict verdict;
    uint64_t retry_after_ns;
    struct error cause; // of an accepted request, the store's warning if it has a kind
};

struct sender {
    struct sender_options options;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t give_up_ns;

    pthread_mutex_t lock; // for the spool's list and all below
    pthread_cond_t has_news;
    uint64_t sending_ns;            // the request that is under way, or 0
    uint64_t pause_ns, next_try_ns; // of the back-off
    uint64_t forbidden_until_ns;    // by the store
    uint64_t next_telling_ns[TROUBLES];
    bool has_told_delay;
    struct push_counts counts;
};

static bool tell(struct sender *sender, enum trouble trouble, const char *format, ...)
    PRINTF_LIKE(3, 4);

static bool tell(struct sender *sender, enum trouble trouble, const char *format, ...)
{
    uint64_t now_ns = monotonic_now_ns();
    if (now_ns < sender->next_telling_ns[trouble])
        return false;
    sender->next_telling_ns[trouble] = now_ns + REPEAT_SECONDS * NS_PER_SECOND;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format(&text, "%s: ", http_name(sender->options.http));
    buffer_format_rest(&text, format);
    sender->options.tell(buffer_text(&text));
    return true;
}

static void count_drops(struct sender *sender, enum trouble trouble, size_t count,
                        const char *cause)
{
    sender->counts.dropped += count;
    if (count)
        tell(sender, trouble, "%s; intervals dropped so far: %" PRIu64, cause,
             sender->counts.dropped);
}

static void trim_spool(struct sender *sender)
{
    count_drops(sender, TROUBLE_FULL, request_spool_trim(sender->options.spool, sender->sending_ns),
                "the spool is full, and --spool-size makes it larger");
}

static enum verdict judge(const struct protocol *protocol, long status)
{
    for (const long *retried = protocol->retried; *retried; retried++)
        if (*retried == status)
            return TRY_AGAIN;
    if (is_success(status))
        return ACCEPTED;
    return status == 400 || status == 413 || status == 422 ? REFUSED_CONTENT : REFUSED_CLIENT;
}

// What a store says of us is never quoted, since it might repeat a credential in some other form.
static void read_outcome(const struct protocol *protocol, const struct http_answer *answer,
                         const header_vec *secrets, struct outcome *ret)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    bool is_partial = protocol->read_answer(answer, &message);
    ret->verdict = is_partial ? REFUSED_CONTENT : judge(protocol, answer->status);
    ret->retry_after_ns = ret->verdict == TRY_AGAIN ? answer->retry_after_ns : 0;
    const char *said = buffer_text(&message);
    if (ret->verdict == REFUSED_CLIENT || quotes_a_header(said, secrets))
        said = "";
    if (ret->verdict != ACCEPTED || *said)
        error_set(&ret->cause, ERR_OS, "the store answered %ld%s%s%.*s", answer->status,
                  is_partial                                       ? " but rejected a part"
                  : answer->status == 401 || answer->status == 403 ? " to our credentials"
                                                                   : "",
                  *said ? ": " : "", (int)MIN(strcspn(said, "\r\n"), QUOTED_BYTES), said);
}

// Without the lock.
static void send_request(struct sender *sender, uint64_t time_ns, struct outcome *ret)
{
    const struct sender_options *options = &sender->options;
    CLEANUP(buffer_free) struct buffer file = {0};
    CLEANUP(pool_free) struct string_pool strings = {0};
    AUTO_VEC header_vec secrets = {0}, headers = {0};
    const char *query;
    *ret = (struct outcome){.verdict = TRY_AGAIN};
    if (!request_spool_read(options->spool, time_ns, &file, &query, &ret->cause)) {
        ret->verdict = ret->cause.kind == ERR_OS ? TRY_AGAIN : REFUSED_CONTENT;
        return;
    }
    if (!credentials_read(&options->credentials, &secrets, &strings, &ret->cause))
        return;
    vec_append(&headers, secrets.items, secrets.count);
    for (const char *const *header = options->protocol->headers; *header; header++)
        vec_push(&headers, *header);
    const uint8_t *body = (const uint8_t *)query + strlen(query) + 1;
    struct http_request request = {.query = query,
                                   .headers = &headers,
                                   .body = body,
                                   .body_bytes = file.count - (size_t)(body - file.items),
                                   .give_up_ns = &sender->give_up_ns};
    struct http_answer answer;
    if (http_post(options->http, &request, &answer, &ret->cause))
        read_outcome(options->protocol, &answer, &secrets, ret);
    buffer_free(&answer.body);
}

// The pause is partly random, so that a fleet does not come back all at once.
static void back_off(struct sender *sender, uint64_t retry_after_ns)
{
    uint64_t now_ns = monotonic_now_ns();
    uint64_t pause_ns = sender->pause_ns =
        MIN(MAX(2 * sender->pause_ns, FIRST_PAUSE_MS * NS_PER_MS),
            LONGEST_PAUSE_SECONDS * NS_PER_SECOND);
    sender->forbidden_until_ns =
        now_ns + MIN(retry_after_ns, LONGEST_OBEYED_SECONDS * NS_PER_SECOND);
    sender->next_try_ns =
        MAX(sender->forbidden_until_ns, now_ns + pause_ns / 2 + hash_word(now_ns) % (pause_ns / 2));
}

static void note_outcome(struct sender *sender, uint64_t time_ns, const struct outcome *outcome)
{
    struct request_spool *spool = sender->options.spool;
    if (outcome->verdict == TRY_AGAIN || outcome->verdict == REFUSED_CLIENT)
        back_off(sender, outcome->retry_after_ns);
    else
        sender->pause_ns = sender->next_try_ns = 0;
    if (outcome->verdict == TRY_AGAIN) {
        sender->has_told_delay |= tell(sender, TROUBLE_DELAY, "%s; intervals waiting: %zu",
                                       outcome->cause.text, spool->waiting.count);
        return;
    }
    request_spool_remove(spool, time_ns);
    if (outcome->verdict != ACCEPTED) {
        count_drops(sender, TROUBLE_REFUSAL, 1, outcome->cause.text);
        return;
    }
    sender->counts.sent++;
    if (outcome->cause.kind)
        tell(sender, TROUBLE_NOTE, "%s", outcome->cause.text);
    if (sender->has_told_delay) {
        AUTO_FREE char *text =
            xasprintf("%s: takes intervals again", http_name(sender->options.http));
        sender->options.tell(text);
        sender->has_told_delay = false;
    }
}

// False once there is no more to do. At the end, only a pause that the store has asked for holds.
static bool await_turn(struct sender *sender)
{
    for (;;) {
        uint64_t now_ns = monotonic_now_ns(), wake_ns = sender->next_try_ns;
        bool has_request = sender->options.spool->waiting.count;
        if (sender->give_up_ns != UINT64_MAX)
            return has_request && now_ns >= sender->forbidden_until_ns &&
                   now_ns < sender->give_up_ns;
        if (has_request && now_ns >= wake_ns)
            return true;
        struct timespec wake = {(time_t)(wake_ns / NS_PER_SECOND), (long)(wake_ns % NS_PER_SECOND)};
        if (has_request)
            pthread_cond_clockwait(&sender->has_news, &sender->lock, CLOCK_MONOTONIC, &wake);
        else
            pthread_cond_wait(&sender->has_news, &sender->lock);
    }
}

static void *run(void *argument)
{
    struct sender *sender = argument;
    pthread_mutex_lock(&sender->lock);
    for (bool goes_on = true; goes_on && await_turn(sender);) {
        uint64_t time_ns = sender->sending_ns = sender->options.spool->waiting.items[0].time_ns;
        bool is_ending = sender->give_up_ns != UINT64_MAX;
        struct outcome outcome;
        pthread_mutex_unlock(&sender->lock);
        send_request(sender, time_ns, &outcome);
        pthread_mutex_lock(&sender->lock);
        sender->sending_ns = 0;
        note_outcome(sender, time_ns, &outcome);
        goes_on = !is_ending || !sender->pause_ns;
    }
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

struct sender *sender_create(const struct sender_options *options)
{
    struct sender *sender = xmalloc(sizeof *sender);
    *sender = (struct sender){.options = *options,
                              .give_up_ns = UINT64_MAX,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_news = PTHREAD_COND_INITIALIZER};
    return sender;
}

bool sender_start(struct sender *sender, struct error *err)
{
    return sender->has_thread = start_thread(&sender->thread, run, sender, err);
}

void sender_add(struct sender *sender, struct spooled request)
{
    pthread_mutex_lock(&sender->lock);
    request_spool_add(sender->options.spool, request);
    trim_spool(sender);
    pthread_cond_signal(&sender->has_news);
    pthread_mutex_unlock(&sender->lock);
}

void sender_note_drop(struct sender *sender, const char *cause)
{
    pthread_mutex_lock(&sender->lock);
    count_drops(sender, TROUBLE_OWN, 1, cause);
    pthread_mutex_unlock(&sender->lock);
}

struct push_counts sender_finish(struct sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    sender->give_up_ns = monotonic_now_ns() + GRACE_SECONDS * NS_PER_SECOND;
    pthread_cond_signal(&sender->has_news);
    pthread_mutex_unlock(&sender->lock);
    if (sender->has_thread)
        pthread_join(sender->thread, NULL);
    struct push_counts counts = sender->counts;
    counts.waiting = sender->options.spool->waiting.count;
    free(sender);
    return counts;
}
