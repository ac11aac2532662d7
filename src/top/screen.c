#include "top/screen.h"

#include "output/terminal.h"
#include "top/guard.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

// All signals belong to the thread that waits for the command, so we look for what they would tell.
enum { LOOK_MS = 100 };
enum { ESCAPE_MS = 50, ESCAPE = 033, FIRST_COLOUR_CODE = 30 };

struct screen {
    SCREEN *curses;
    FILE *input, *output;
    struct guard guard;
    int own_stderr; // while the command's is in its place; else -1
    cc_t suspend_key;
    struct termios modes; // with the screen up
    bool is_up;
    size_t first_row; // that shows
};

bool screen_is_possible(int output_fd)
{
    int cause;
    if (!isatty(output_fd) || setupterm(NULL, output_fd, &cause) != OK)
        return false;
    bool is_possible = tigetstr("cup");
    del_curterm(cur_term);
    return is_possible;
}

static bool start_guard(struct screen *screen, int output_fd, bool has_command, struct error *err)
{
    static const char *const resets[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    CLEANUP(buffer_free) struct buffer reset = {0};
    setupterm(NULL, output_fd, &(int){0});
    for (size_t i = 0; i < COUNT_OF(resets); i++) {
        const char *text = tigetstr(resets[i]);
        const char *padding = text ? strstr(text, "$<") : NULL;
        if (text)
            buffer_bytes(&reset, text, padding ? (size_t)(padding - text) : strlen(text));
    }
    del_curterm(cur_term);
    return guard_start(&screen->guard, output_fd, buffer_text(&reset), has_command, err);
}

// ncurses would put its own handlers on those of these that are not ignored.
static SCREEN *start_curses(struct screen *screen)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
    struct sigaction given[COUNT_OF(signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = SIG_IGN}, &given[i]);
    setlocale(LC_CTYPE, "C.UTF-8");
    SCREEN *curses = newterm(NULL, screen->output, screen->input);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &given[i], NULL);
    return curses;
}

static void set_modes(struct screen *screen)
{
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MS);
    curs_set(0);
    if (start_color() == OK && use_default_colors() == OK)
        for (short colour = COLOR_RED; colour < COLOR_WHITE; colour++)
            init_pair(colour, colour, -1);
    // Ctrl-Z comes as a key, so that the screen is down before anything stops.
    int fd = fileno(screen->output);
    tcgetattr(fd, &screen->modes);
    screen->suspend_key = screen->modes.c_cc[VSUSP];
    screen->modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(fd, TCSANOW, &screen->modes);
    def_prog_mode();
}

static void lend_streams(struct screen *screen)
{
    screen->own_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(screen->guard.command_terminal, fd);
    close_descriptor(&screen->guard.command_terminal);
}

void screen_take_back_streams(struct screen *screen)
{
    if (screen->own_stderr >= 0)
        dup2(screen->own_stderr, STDERR_FILENO);
    close_descriptor(&screen->own_stderr);
}

static FILE *open_copy(int fd, const char *mode)
{
    return fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), mode);
}

struct screen *screen_open(int input_fd, int output_fd, bool has_command, struct error *err)
{
    struct screen *screen = xmalloc(sizeof *screen);
    *screen = (struct screen){.input = open_copy(input_fd, "r"),
                              .output = open_copy(output_fd, "w"),
                              .guard = {.channel = -1, .command_terminal = -1},
                              .own_stderr = -1};
    // In the background this stops us, until the terminal has the modes that it is to get back.
    tcdrain(output_fd);
    bool ok = (screen->input && screen->output) || fail_os(err, "cannot set up the terminal");
    if (ok && start_guard(screen, fileno(screen->output), has_command, err)) {
        guard_tell(&screen->guard, true);
        screen->curses = start_curses(screen);
        if (!screen->curses)
            error_set(err, ERR_UNSUPPORTED, "cannot set up the terminal: ncurses refuses it");
    }
    if (!screen->curses) {
        screen_close(screen);
        return NULL;
    }
    screen->is_up = true;
    set_modes(screen);
    if (has_command)
        lend_streams(screen);
    return screen;
}

static void take_down(struct screen *screen)
{
    if (screen->is_up)
        endwin();
    screen->is_up = false;
    guard_tell(&screen->guard, false);
}

void screen_leave(struct screen *screen)
{
    take_down(screen);
}

void screen_close(struct screen *screen)
{
    if (!screen)
        return;
    screen_leave(screen);
    screen_take_back_streams(screen);
    if (screen->curses)
        delscreen(screen->curses);
    if (screen->input)
        fclose(screen->input);
    if (screen->output)
        fclose(screen->output);
    close_descriptor(&screen->guard.channel);
    close_descriptor(&screen->guard.command_terminal);
    free(screen);
}

size_t screen_columns(void)
{
    return (size_t)COLS;
}

size_t screen_lines(void)
{
    return (size_t)LINES;
}

static attr_t attribute_of(long code)
{
    return code == 1                  ? A_BOLD
           : code == 2                ? A_DIM
           : code > FIRST_COLOUR_CODE ? (attr_t)COLOR_PAIR((int)code - FIRST_COLOUR_CODE)
                                      : A_NORMAL;
}

// Names are escaped, so every escape character starts a style of ours.
static void draw_line(size_t y, const char *line, bool is_reversed)
{
    size_t room = (size_t)COLS;
    move((int)y, 0);
    attrset(is_reversed ? A_REVERSE : A_NORMAL);
    while (*line && room) {
        if (*line == ESCAPE) {
            char *end;
            long code = strtol(line + 2, &end, 10);
            attrset((int)(is_reversed ? A_REVERSE : attribute_of(code)));
            line = end + 1;
            continue;
        }
        AUTO_FREE char *piece = xstrndup(line, strcspn(line, "\033"));
        addnstr(piece, (int)(after_columns(piece, room) - piece));
        room = subtract_saturating(room, text_width(piece));
        line += strlen(piece);
    }
    while (is_reversed && room--)
        addch(' ');
}

void screen_draw(struct screen *screen, const struct page *page, size_t chosen, const char *status)
{
    if (!screen->is_up)
        return;
    AUTO_FREE char *copy = xstrdup(page->text ? page->text : "");
    AUTO_VEC VEC(const char *) all = {0};
    for (char *rest = copy; rest && *rest;)
        vec_push(&all, strsep(&rest, "\n"));
    size_t height = (size_t)LINES - 1, head = MIN(page->head, height);
    size_t foot_start = page->head + page->rows.count, left = height - head;
    size_t foot = MIN(subtract_saturating(all.count, foot_start),
                      MAX(left / 3, subtract_saturating(left, page->rows.count)));
    size_t shown = MIN(page->rows.count, left - foot), y = 0;
    screen->first_row = MIN(MAX(screen->first_row, subtract_saturating(chosen + 1, shown)),
                            MIN(chosen, page->rows.count - shown));
    erase();
    for (size_t i = 0; i < all.count; i++) {
        size_t row = i - page->head;
        if (i < head || (i >= page->head && row - screen->first_row < shown) ||
            (i >= foot_start && i - foot_start < foot))
            draw_line(y++, all.items[i], row == chosen && row < page->rows.count);
    }
    draw_line(height, status, true);
    refresh();
}

// The first signal waits in this thread, so that it is cancelled if the second stops us first.
static void suspend(struct screen *screen)
{
    take_down(screen);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    kill(0, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

// Returns whether the screen must be drawn anew. After a stop that we did not see coming, the shell
// has put back its own modes and written on the screen.
static bool follow_terminal(struct screen *screen)
{
    int fd = fileno(screen->output);
    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp()) {
        if (screen->is_up)
            take_down(screen);
        return false;
    }
    struct termios modes;
    bool has_changed =
        !screen->is_up || (tcgetattr(fd, &modes) == 0 && modes.c_lflag != screen->modes.c_lflag);
    if (has_changed) {
        guard_tell(&screen->guard, true);
        screen->is_up = true;
        reset_prog_mode();
        clearok(curscr, true);
        refresh();
    }
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col ||
        !is_term_resized(size.ws_row, size.ws_col))
        return has_changed;
    resizeterm(size.ws_row, size.ws_col);
    return true;
}

static int translate_key(int key)
{
    static const int keys[][2] = {{KEY_UP, PRESSED_UP},         {'k', PRESSED_UP},
                                  {KEY_DOWN, PRESSED_DOWN},     {'j', PRESSED_DOWN},
                                  {KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
                                  {'\n', PRESSED_OPEN},         {KEY_ENTER, PRESSED_OPEN},
                                  {KEY_RIGHT, PRESSED_OPEN},    {ESCAPE, PRESSED_BACK},
                                  {KEY_LEFT, PRESSED_BACK},     {KEY_BACKSPACE, PRESSED_BACK}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key < PRESSED_NOTHING ? key : PRESSED_NOTHING;
}

int screen_wait_for_key(struct screen *screen, int wake_fd)
{
    while (!follow_terminal(screen)) {
        int key = screen->is_up ? getch() : ERR;
        if (key != ERR && key && key == screen->suspend_key) {
            suspend(screen);
            continue;
        }
        if (key != ERR)
            return translate_key(key);
        struct pollfd polls[] = {{fileno(screen->input), screen->is_up ? POLLIN : 0},
                                 {screen->guard.channel, POLLIN},
                                 {wake_fd, POLLIN}};
        poll(polls, COUNT_OF(polls), LOOK_MS);
        if (polls[0].revents & (POLLHUP | POLLERR))
            return TERMINAL_GONE;
        if (polls[1].revents & POLLHUP)
            close_descriptor(&screen->guard.channel);
        else if (polls[1].revents)
            take_down(screen);
        if (polls[2].revents)
            return PRESSED_NOTHING;
    }
    return TERMINAL_CHANGED;
}
