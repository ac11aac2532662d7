#include "binary/debuginfod.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/module_private.h"
#include "event/clock.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>

enum {
    DEFAULT_TIMEOUT_SECONDS = 90, // the library's
    GRACE_SECONDS = 2,            // so that its own timeout comes first
    ROLL_CALL_SECONDS = 2,
    FIRST_PROGRESS_SECONDS = 1,
    PROGRESS_SECONDS = 5,
};

#define CLIENT_FUNCTIONS(X)                                                                        \
    X(begin) X(end) X(find_debuginfo) X(find_executable) X(set_progressfn) X(get_url)
#define AS_MEMBER(name) __typeof__(debuginfod_##name) *(name);
#define AS_LOOKUP(name) &&(api.name = dlsym(library, "debuginfod_" #name))

static struct {
    CLIENT_FUNCTIONS(AS_MEMBER)
} api;

// One query runs at a time, so that a silent server costs one timeout.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*show_progress)(const struct download_progress *);
static uint64_t next_progress_ns;

static struct query {
    const char *path;
    uint64_t deadline_ns; // for the first answer
    bool is_overdue;
} running;

static bool has_servers(void)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return servers && *servers;
}

void debuginfod_enable(void (*show)(const struct download_progress *))
{
    if (!has_servers())
        return;
    show_progress = show;
    setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", false); // else it waits out three timeouts
}

enum debuginfod_state debuginfod_state(void)
{
    if (show_progress)
        return DEBUGINFOD_ENABLED;
    return has_servers() ? DEBUGINFOD_POSTPONED : DEBUGINFOD_UNSET;
}

// It brings in curl and a TLS library, which take long to load and cannot be unloaded.
static bool load_library(void)
{
    if (api.get_url)
        return true;
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
    return library CLIENT_FUNCTIONS(AS_LOOKUP);
}

// The library's timeout does not cover a connection that is never made, so this one does.
static int on_progress(debuginfod_client *client, long bytes, long total_bytes)
{
    uint64_t now_ns = monotonic_now_ns();
    bool has_answer = api.get_url(client) != NULL;
    if (now_ns >= next_progress_ns) {
        next_progress_ns = now_ns + PROGRESS_SECONDS * NS_PER_SECOND;
        show_progress(&(struct download_progress){
            .path = running.path,
            .bytes = has_answer ? (uint64_t)MAX(bytes, 0) : 0,
            .total_bytes = has_answer ? (uint64_t)MAX(total_bytes, 0) : 0});
    }
    running.is_overdue = !has_answer && now_ns >= running.deadline_ns;
    return running.is_overdue;
}

// Asks all of DEBUGINFOD_URLS side by side. False if that timed out. `ret_path` may be NULL.
static bool ask(const struct build_id *id, enum debuginfod_part part, uint64_t seconds,
                char **ret_path)
{
    debuginfod_client *client = api.begin();
    if (!client)
        return true;
    running.deadline_ns = seconds ? monotonic_now_ns() + seconds * NS_PER_SECOND : UINT64_MAX;
    running.is_overdue = false;
    api.set_progressfn(client, on_progress);
    int fd = (part == DEBUGINFOD_EXECUTABLE ? api.find_executable : api.find_debuginfo)(
        client, id->bytes, id->size, ret_path);
    bool is_in_time = fd >= 0 || (fd != -ETIME && !running.is_overdue);
    close_descriptor(&fd);
    api.end(client);
    return is_in_time;
}

// The build id is made up, since the cache would answer for one that was asked for before.
static bool is_answering(const char *server)
{
    struct hash128 unique = hash_bytes_wide(server, strlen(server), monotonic_now_ns());
    struct build_id id = build_id_from((const uint8_t *)&unique, sizeof unique);
    setenv(DEBUGINFOD_URLS_ENV_VAR, server, true);
    return ask(&id, DEBUGINFOD_DEBUG_INFO, ROLL_CALL_SECONDS, NULL);
}

// The library does not tell which of several servers timed out, so each is asked alone. If all of
// them answer, the slow one cannot be told, and all are given up.
static void give_up_silent_servers(struct warnings *warnings)
{
    AUTO_FREE char *servers = xstrdup(getenv(DEBUGINFOD_URLS_ENV_VAR));
    CLEANUP(buffer_free) struct buffer kept = {0};
    CLEANUP(buffer_free) struct buffer silent = {0};
    char *rest = servers;
    for (const char *server; (server = strtok_r(rest, " ", &rest));) {
        bool is_only = !kept.count && !silent.count && !*rest;
        struct buffer *list = !is_only && is_answering(server) ? &kept : &silent;
        buffer_format(list, "%s%s", list->count ? " " : "", server);
    }
    setenv(DEBUGINFOD_URLS_ENV_VAR, silent.count ? buffer_text(&kept) : "", true);
    warn_of(warnings,
            "debuginfod timed out, so %s was not asked again and names may be missing; take it out "
            "of DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT",
            buffer_text(silent.count ? &silent : &kept));
}

// 0 stands for none, as it does for the library.
static uint64_t patience_seconds(void)
{
    const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    uint64_t seconds = DEFAULT_TIMEOUT_SECONDS;
    if (text && !parse_decimal(text, &seconds))
        return 0;
    return seconds ? MIN(seconds, UINT32_MAX) + GRACE_SECONDS : 0;
}

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part, const char *path,
                       struct warnings *warnings)
{
    LOCK_SCOPE(&lock);
    if (!show_progress || !id->size || !has_servers() || !load_library())
        return NULL;
    if (!next_progress_ns)
        next_progress_ns = monotonic_now_ns() + FIRST_PROGRESS_SECONDS * NS_PER_SECOND;
    running = (struct query){.path = path};
    char *found = NULL;
    if (!ask(id, part, patience_seconds(), &found))
        give_up_silent_servers(warnings);
    return found;
}
