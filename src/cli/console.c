#include "cli/console.h"

#include "base/text.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct terminal terminal_of(FILE *stream)
{
    struct terminal terminal = {.out = stream};
    if (!isatty(fileno(stream)))
        return terminal;
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
    terminal.has_colour = !(no_colour && *no_colour) && !(kind && text_equal(kind, "dumb"));
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0)
        terminal.columns = size.ws_col;
    return terminal;
}

struct terminal error_terminal(void)
{
    return terminal_of(stderr);
}

static void print_message(enum style style, const char *label, const char *message)
{
    struct terminal terminal = error_terminal();
    flockfile(stderr);
    terminal_print(&terminal, style, "%s", label);
    terminal_line(&terminal, STYLE_PLAIN, " %s", message);
    funlockfile(stderr);
}

void print_error(const char *message)
{
    print_message(STYLE_RED, "jitsight:", message);
}

void print_warnings(struct warnings *warnings)
{
    // Other threads may be adding more, and must not wait for standard error.
    pthread_mutex_lock(&warnings->lock);
    CLEANUP(pool_free) struct string_pool texts = warnings->texts;
    size_t left_out = warnings->left_out;
    warnings->texts = (struct string_pool){0};
    warnings->left_out = 0;
    pthread_mutex_unlock(&warnings->lock);
    vec_each (text, &texts.strings)
        print_message(STYLE_YELLOW, "jitsight: warning:", *text);
    if (left_out)
        fprintf(stderr, "jitsight: and %zu more warnings\n", left_out);
}

static FILE *open_pager(void)
{
    const char *pager = getenv("PAGER");
    if (!pager)
        pager = access("/usr/bin/less", X_OK) == 0 ? "less" : "";
    if (!*pager || text_equal(pager, "cat"))
        return NULL;
    setenv("LESS", "FRX", 0); // leave short results on the screen, in colour
    return popen(pager, "w");
}

void result_open(struct result_stream *result, struct call *call)
{
    print_warnings(&call->warnings);
    *result = (struct result_stream){.terminal = terminal_of(stdout)};
    FILE *pager = isatty(STDOUT_FILENO) && isatty(STDIN_FILENO) ? open_pager() : NULL;
    if (pager)
        result->terminal.out = pager;
    result->is_json = option_given(call, "json");
    result->json.out = result->terminal.out;
    if (result->is_json)
        json_begin_object(&result->json, NULL);
}

bool result_open_file(struct result_stream *result, struct call *call, const char *path,
                      const struct file_kind *kind)
{
    *result = (struct result_stream){.terminal.out = stdout};
    if (!path || text_equal(path, "-"))
        return true;
    if (!output_file_open(&result->file, path, kind, &call->err))
        return false;
    result->terminal.out = result->file.stream;
    return true;
}

bool result_close(struct result_stream *result, struct call *call)
{
    if (result->is_json)
        json_end_object(&result->json);
    if (result->file.stream)
        return output_file_commit(&result->file, &call->err);
    if (result->terminal.out != stdout) { // a pager
        pclose(result->terminal.out);
        return true;
    }
    return flush_results(&call->err);
}

bool flush_results(struct error *err)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
           fail_os(err, "cannot write to standard output");
}

void view_open(struct result_stream *result, struct call *call, const struct profile *profile)
{
    result_open(result, call);
    if (result->is_json)
        json_profile_heading(&result->json, profile);
    else
        print_profile_heading(&result->terminal, profile);
}

bool view_close(struct result_stream *result, struct call *call, const struct quality *quality)
{
    if (result->is_json)
        json_quality(&result->json, quality);
    else
        print_quality(&result->terminal, quality, NOTABLE_SHARE);
    return result_close(result, call);
}

struct progress {
    pthread_t thread;
    sem_t done;
    const char *activity;
};

static void *show_progress(void *argument)
{
    struct progress *progress = argument;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int seconds = 0;
    for (deadline.tv_sec++; TEMP_FAILURE_RETRY(sem_timedwait(&progress->done, &deadline)) != 0;
         deadline.tv_sec++)
        fprintf(stderr, "\r%s... %d s", progress->activity, ++seconds);
    if (seconds)
        fputs("\r\033[K", stderr);
    return NULL;
}

struct progress *progress_start(const char *activity)
{
    if (!isatty(STDERR_FILENO))
        return NULL;
    struct progress *progress = xcalloc(1, sizeof *progress);
    progress->activity = activity;
    sem_init(&progress->done, 0, 0);
    if (pthread_create(&progress->thread, NULL, show_progress, progress) == 0)
        return progress;
    free(progress);
    return NULL;
}

void progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    sem_post(&progress->done);
    pthread_join(progress->thread, NULL);
    free(progress);
}

void announce_recording(struct call *call, int fd, const char *path, size_t input_count)
{
    print_warnings(&call->warnings);
    struct terminal errors = error_terminal();
    struct stat status = {0};
    fstat(fd, &status);
    terminal_line(&errors, STYLE_PLAIN, "jitsight: wrote %s, %s, from %s file%s", path,
                  size_text((uint64_t)status.st_size).text, with_commas(input_count).text,
                  input_count == 1 ? "" : "s");
}
