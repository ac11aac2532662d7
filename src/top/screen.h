// The terminal under ncurses. It is ours only while we are in the foreground. One thread at a time.
#pragma once

#include "base/error.h"
#include "top/page.h"

// Beside these, a key is its character.
enum screen_key {
    PRESSED_NOTHING = 0x100,
    PRESSED_UP,
    PRESSED_DOWN,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_OPEN,
    PRESSED_BACK,
    TERMINAL_CHANGED, // in size, or it is ours again
    TERMINAL_GONE,
};

struct screen;

// Whether this is a terminal on which text can be placed.
bool screen_is_possible(int output_fd);
// Borrows the descriptors. Call it before any thread is started. With `has_command`, those of our
// standard streams that are terminals lead to another for now, for the command to inherit.
struct screen *screen_open(int input_fd, int output_fd, bool has_command, struct error *err);
void screen_take_back_streams(struct screen *screen);
// Restores the terminal for good, and brings the command's output up to date. It may be repeated.
void screen_leave(struct screen *screen);
void screen_close(struct screen *screen); // Accepts NULL.

size_t screen_columns(void);
size_t screen_lines(void);
// Scrolls the rows so that the chosen one shows. `status` is the last line, and must be escaped.
void screen_draw(struct screen *screen, const struct page *page, size_t chosen, const char *status);
// Also returns once `wake_fd` can be read.
int screen_wait_for_key(struct screen *screen, int wake_fd);
