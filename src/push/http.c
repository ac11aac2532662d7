#include "push/http.h"

#include "base/file.h"
#include "base/text.h"
#include "event/clock.h"

#include <curl/curl.h>
#include <dlfcn.h>

#define CURL_SONAME "libcurl.so.4"

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 30, KEPT_ANSWER_BYTES = 4096 };

// clang-format off
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)   \
    X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
// clang-format on
#define AS_MEMBER(name) __typeof__(curl_##name) *(name);
#define AS_LOOKUP(name) &&(curl.name = dlsym(library, "curl_" #name))

static struct {
    CURL_FUNCTIONS(AS_MEMBER)
} curl;

struct http {
    CURL *handle;
    char *name, *query; // the query may be NULL
    char failure[CURL_ERROR_SIZE];
};

static bool load_library(struct error *err)
{
    void *library = dlopen(CURL_SONAME, RTLD_LAZY | RTLD_NODELETE);
    return (library CURL_FUNCTIONS(AS_LOOKUP)) ||
           fail(err, ERR_ABSENT, "--push needs " CURL_SONAME "; install libcurl");
}

// NULL if it has none. The caller frees it.
static char *url_part(CURLU *url, CURLUPart part)
{
    char *theirs = NULL;
    curl.url_get(url, part, &theirs, 0);
    char *ours = theirs ? xstrdup(theirs) : NULL;
    curl.free(theirs);
    return ours;
}

static bool is_loopback(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]") ||
           (starts_with(host, "127.") && !host[strspn(host, "0123456789.")]);
}

// No message quotes the URL as it was given, since it may hold a password.
static bool take_url(struct http *http, CURLU *url, const char *text, const char *default_path,
                     struct error *err)
{
    AUTO_FREE char *scheme =
        curl.url_set(url, CURLUPART_URL, text, 0) ? NULL : url_part(url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    if (!scheme || !host || (!text_equal(scheme, "http") && !text_equal(scheme, "https")))
        return fail(err, ERR_USAGE, "--push takes a URL that starts with http:// or https://");
    AUTO_FREE char *user = url_part(url, CURLUPART_USER);
    if (user)
        return fail(err, ERR_USAGE,
                    "the URL of --push has a user or a password, which anyone could read with "
                    "`ps`; give an Authorization header with --push-headers instead");
    AUTO_FREE char *path = url_part(url, CURLUPART_PATH);
    if (!path || text_equal(path, "/"))
        curl.url_set(url, CURLUPART_PATH, default_path, 0);
    http->query = url_part(url, CURLUPART_QUERY);
    curl.url_set(url, CURLUPART_QUERY, NULL, 0);
    curl.url_set(url, CURLUPART_FRAGMENT, NULL, 0);
    http->name = url_part(url, CURLUPART_URL);
    // To a proxy, that name would mean its own machine.
    if (is_loopback(host))
        curl.easy_setopt(http->handle, CURLOPT_PROXY, "");
    return true;
}

static size_t keep_answer(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct buffer *body = context;
    buffer_bytes(body, bytes, MIN(size, KEPT_ANSWER_BYTES - body->count));
    return size;
}

// Called about once a second at least.
static int is_given_up(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    return monotonic_now_ns() >= *((const struct http_request *)context)->give_up_ns;
}

static void set_options(struct http *http, const char *ca_file)
{
    CURL *handle = http->handle;
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "jitsight/" JITSIGHT_VERSION);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, http->failure);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_given_up);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

struct http *http_create(const char *url, const char *default_path, const char *ca_file,
                         struct error *err)
{
    AUTO_CLOSE int ca_fd = ca_file ? open_regular(ca_file, err) : -1;
    if ((ca_file && ca_fd < 0) || !load_library(err))
        return NULL;
    struct http *http = xcalloc(1, sizeof *http);
    http->handle = curl.easy_init();
    CURLU *parts = curl.url();
    if (!http->handle || !parts)
        out_of_memory();
    set_options(http, ca_file);
    bool ok = take_url(http, parts, url, default_path, err);
    curl.url_cleanup(parts);
    if (ok)
        return http;
    http_destroy(http);
    return NULL;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    curl.easy_cleanup(http->handle);
    free(http->name);
    free(http->query);
    free(http);
}

const char *http_name(const struct http *http)
{
    return http->name;
}

bool http_post(struct http *http, const struct http_request *request, struct http_answer *ret,
               struct error *err)
{
    *ret = (struct http_answer){0};
    CLEANUP(buffer_free) struct buffer url = {0};
    buffer_append(&url, http->name);
    if (http->query)
        buffer_format(&url, "?%s", http->query);
    if (*request->query)
        buffer_format(&url, "%c%s", http->query ? '&' : '?', request->query);
    struct curl_slist *headers = curl.slist_append(NULL, "Expect:"); // saves a round trip
    vec_each (header, request->headers)
        if (!headers || !curl.slist_append(headers, *header))
            out_of_memory();
    CURL *handle = http->handle;
    curl.easy_setopt(handle, CURLOPT_URL, buffer_text(&url));
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &ret->body);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, request);
    CURLcode code = curl.easy_perform(handle);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, NULL);
    curl.slist_free_all(headers);
    curl_off_t seconds = 0;
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &ret->status);
    curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
    ret->retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * NS_PER_SECOND;
    // The status decides, even if the rest of the answer never came. A proxy's errors are not
    // quoted, since its URL may hold a password.
    if (ret->status >= 200)
        return true;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(err, ERR_OS, "no answer came before the end");
    return fail(err, ERR_OS, "%s",
                *http->failure && !strcasestr(http->failure, "proxy") ? http->failure
                                                                      : curl.easy_strerror(code));
}
