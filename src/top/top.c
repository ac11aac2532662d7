#include "top/top.h"

#include "base/parallel.h"
#include "format/recording/file.h"
#include "top/history.h"
#include "top/screen.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { MOST_SCREEN_ROWS = 500, NATIVE_ROWS = 5, MESSAGE_SECONDS = 5 };

#define NO_ROW UINT64_MAX

// A page that can be gone back to.
struct visit {
    enum page_kind kind;
    uint64_t function;
    uint64_t chosen; // as in the page's rows. NO_ROW stays on the first, whatever that is.
};

struct top {
    const struct top_options *options;
    struct warnings *warnings;
    struct record_consumer consumer;
    struct history history;
    struct screen *screen; // or NULL
    int wake_fd;
    atomic_bool has_ended;

    pthread_mutex_t thread_lock;
    pthread_t thread;
    bool has_thread;

    // For that thread.
    struct memory_file window; // the seconds that are shown
    struct page page;
    VEC(struct visit) visits; // the last is shown
    uint32_t tid;
    bool shows_native, is_paused;
    struct buffer message;
    uint64_t message_end_ns;
    size_t shown_warnings;
    struct error failure;
};

PRINTF_LIKE(2, 3) static void set_message(struct top *top, const char *format, ...)
{
    top->message.count = 0;
    buffer_format_rest(&top->message, format);
    top->message_end_ns = monotonic_now_ns() + MESSAGE_SECONDS * NS_PER_SECOND;
}

static void stop(struct top *top)
{
    top->consumer.should_stop = true;
}

// False if there is nothing new.
static bool advance_window(struct top *top)
{
    if (top->is_paused || !history_advance(&top->history))
        return false;
    memory_file_close(&top->window);
    if (memory_file_create(&top->window, &top->failure) &&
        history_merge(&top->history, top->options->window_seconds, top->window.fd, top->window.path,
                      &top->failure))
        return true;
    memory_file_close(&top->window);
    stop(top);
    return false;
}

static void print_table(struct top *top)
{
    const struct terminal *terminal = &top->options->terminal;
    page_make(&top->page, top->window.path,
              &(struct page_request){.tid = top->tid,
                                     .shows_native = top->shows_native,
                                     .most_rows = top->options->most_rows,
                                     .most_native_rows = MIN(top->options->most_rows, NATIVE_ROWS),
                                     .style = *terminal});
    if (fprintf(terminal->out, "%s\n", top->page.text) >= 0 && fflush(terminal->out) == 0)
        return;
    if (errno != EPIPE && errno != EIO)
        error_set_os(&top->failure, "cannot write to standard output");
    stop(top);
}

static void print_tables(struct top *top)
{
    for (bool is_last = false; !is_last && !top->consumer.should_stop;) {
        poll(&(struct pollfd){top->wake_fd, POLLIN}, 1, -1);
        eventfd_read(top->wake_fd, &(eventfd_t){0});
        is_last = top->has_ended;
        if (advance_window(top))
            print_table(top);
    }
}

static size_t chosen_row(const struct top *top)
{
    const uint64_t *row = vec_find(key, &top->page.rows, *key == vec_last(&top->visits).chosen);
    return row ? (size_t)(row - top->page.rows.items) : 0;
}

static void make_page(struct top *top)
{
    const struct visit *visit = &vec_last(&top->visits);
    struct page_request request = {.kind = visit->kind,
                                   .function = visit->function,
                                   .tid = top->tid,
                                   .shows_native = top->shows_native,
                                   .most_rows = MOST_SCREEN_ROWS,
                                   .most_native_rows = MIN(screen_lines() / 8, NATIVE_ROWS),
                                   .most_source_lines = screen_lines() / 3,
                                   .style = top->options->terminal};
    request.style.columns = screen_columns();
    if (top->window.fd >= 0)
        page_make(&top->page, top->window.path, &request);
}

// They are all printed at the end, too.
static void take_warning(struct top *top)
{
    pthread_mutex_lock(&top->warnings->lock);
    if (top->shown_warnings < top->warnings->texts.strings.count)
        set_message(top, "warning: %s", top->warnings->texts.strings.items[top->shown_warnings++]);
    pthread_mutex_unlock(&top->warnings->lock);
}

static void draw(struct top *top)
{
    if (monotonic_now_ns() >= top->message_end_ns)
        take_warning(top);
    enum page_kind kind = vec_last(&top->visits).kind;
    CLEANUP(buffer_free) struct buffer status = {0};
    if (monotonic_now_ns() < top->message_end_ns)
        escape_text(&status, buffer_text(&top->message));
    else if (top->window.fd < 0)
        buffer_append(&status, "Sampling...  q quit");
    else
        buffer_format(&status, "%sEnter %s  %st threads  n %s  p %s  s save  q quit",
                      top->is_paused ? "PAUSED  " : "", kind == PAGE_THREADS ? "choose" : "open",
                      top->visits.count > 1 ? "Esc back  " : "",
                      top->shows_native ? "program" : "native", top->is_paused ? "go on" : "pause");
    screen_draw(top->screen, &top->page, chosen_row(top), buffer_text(&status));
}

static void move_choice(struct top *top, ssize_t rows)
{
    ssize_t row = MIN((ssize_t)chosen_row(top) + rows, (ssize_t)top->page.rows.count - 1);
    vec_last(&top->visits).chosen = row > 0 ? top->page.rows.items[row] : NO_ROW;
}

static void open_row(struct top *top)
{
    if (!top->page.rows.count)
        return;
    uint64_t key = top->page.rows.items[chosen_row(top)];
    if (vec_last(&top->visits).kind == PAGE_THREADS) {
        top->tid = (uint32_t)key;
        top->visits.count--;
    } else {
        vec_push(&top->visits, (struct visit){PAGE_FUNCTION, key, NO_ROW});
    }
}

static void save(struct top *top)
{
    const char *path = top->options->record.path;
    struct error err;
    struct recording_file file;
    bool ok = recording_file_create(&file, path, &err);
    if (ok) {
        ok = history_merge(&top->history, HISTORY_SECONDS, file.fd, path, &err) &&
             recording_file_take_name(&file, &err);
        recording_file_close(&file);
    }
    if (ok)
        set_message(top, "Saved the last %zu s as %s", top->history.seen.count, path);
    else
        set_message(top, "Not saved: %s", err.text);
}

// Returns whether the page must be made anew.
static bool take_key(struct top *top, int key)
{
    ssize_t page_rows = (ssize_t)screen_lines() / 2;
    if (key != PRESSED_NOTHING && key != TERMINAL_CHANGED)
        top->message_end_ns = 0;
    switch (key) {
    case PRESSED_UP:
    case PRESSED_DOWN:
        move_choice(top, key == PRESSED_UP ? -1 : 1);
        return false;
    case PRESSED_PAGE_UP:
    case PRESSED_PAGE_DOWN:
        move_choice(top, key == PRESSED_PAGE_UP ? -page_rows : page_rows);
        return false;
    case PRESSED_OPEN:
        open_row(top);
        return true;
    case PRESSED_BACK:
        top->visits.count -= top->visits.count > 1;
        return true;
    case 't':
        if (vec_last(&top->visits).kind == PAGE_THREADS)
            top->visits.count--;
        else
            vec_push(&top->visits, (struct visit){PAGE_THREADS, .chosen = top->tid});
        return true;
    case 'n':
        top->shows_native = !top->shows_native;
        return true;
    case 'p':
    case ' ':
        top->is_paused = !top->is_paused;
        return false;
    case 's':
        save(top);
        return false;
    case 'q':
    case TERMINAL_GONE:
        stop(top);
        return false;
    default:
        return key == TERMINAL_CHANGED;
    }
}

// Unless the user has quit, the last table stays on the terminal.
static void show_screen(struct top *top)
{
    vec_push(&top->visits, (struct visit){PAGE_FUNCTIONS, .chosen = NO_ROW});
    for (bool is_stale = false; !top->consumer.should_stop;) {
        eventfd_read(top->wake_fd, &(eventfd_t){0});
        if (top->has_ended)
            break;
        if (advance_window(top) || is_stale)
            make_page(top);
        draw(top);
        is_stale = take_key(top, screen_wait_for_key(top->screen, top->wake_fd));
    }
    screen_leave(top->screen);
    if (!top->consumer.should_stop && (advance_window(top) || top->window.fd >= 0))
        print_table(top);
}

static void *show(void *context)
{
    struct top *top = context;
    (top->screen ? show_screen : print_tables)(top);
    return NULL;
}

static void take_file(void *context, struct memory_file file)
{
    struct top *top = context;
    history_add(&top->history, file);
    eventfd_write(top->wake_fd, 1);
}

static void begin(void *context)
{
    struct top *top = context;
    pthread_mutex_lock(&top->thread_lock);
    if (top->screen)
        screen_take_back_streams(top->screen);
    if (!top->has_ended &&
        !(top->has_thread = start_thread(&top->thread, show, top, &top->failure)))
        stop(top);
    pthread_mutex_unlock(&top->thread_lock);
}

static void end(void *context)
{
    struct top *top = context;
    pthread_mutex_lock(&top->thread_lock);
    top->has_ended = true;
    eventfd_write(top->wake_fd, 1);
    if (top->has_thread)
        pthread_join(top->thread, NULL);
    top->has_thread = false;
    if (top->screen)
        screen_leave(top->screen);
    pthread_mutex_unlock(&top->thread_lock);
}

bool top_run(const struct top_options *options, struct warnings *warnings,
             struct record_outcome *ret, struct error *err)
{
    struct top top = {
        .options = options,
        .warnings = warnings,
        .consumer = {.files = {.take = take_file, .context = &top}, .begin = begin, .end = end},
        .history.lock = PTHREAD_MUTEX_INITIALIZER,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .thread_lock = PTHREAD_MUTEX_INITIALIZER,
        .window.fd = -1,
        .shows_native = options->shows_native};
    struct record_options record = options->record;
    record.rotate_ns = NS_PER_SECOND;
    record.consumer = &top.consumer;
    *ret = (struct record_outcome){0};
    bool ok = top.wake_fd >= 0 || fail_os(err, "cannot start");
    int output_fd = fileno(options->terminal.out);
    if (ok && options->keyboard_fd >= 0 && screen_is_possible(output_fd)) {
        top.screen = screen_open(options->keyboard_fd, output_fd, record.argv, err);
        ok = top.screen;
    }
    ok = ok && record_command(&record, warnings, ret, err);
    if (ok && top.failure.kind) {
        *err = top.failure;
        ok = false;
    }
    screen_close(top.screen);
    close_descriptor(&top.wake_fd);
    history_free(&top.history);
    memory_file_close(&top.window);
    page_free(&top.page);
    vec_free(&top.visits);
    buffer_free(&top.message);
    return ok;
}
