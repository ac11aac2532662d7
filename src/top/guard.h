// A process that looks after the terminal. It restores it if we die with the screen up, even by
// SIGKILL. And it holds back the command's output while the screen is up, and otherwise passes it
// on, for as long as anything writes any.
#pragma once

#include "base/error.h"

struct guard {
    // Becomes readable when so much output is held that the screen should come down for a moment.
    int channel;
    int command_terminal; // a pseudo-terminal for the command, which the caller closes; or -1
};

// Call it before any thread is started, while the terminal is still as the user had it. `reset` is
// the text that takes the screen down. The screen's modes must have no key to suspend.
bool guard_start(struct guard *guard, int terminal, const char *reset, bool has_command,
                 struct error *err);
// Without the screen, it returns once all of the command's output so far is on the terminal.
void guard_tell(const struct guard *guard, bool is_screen_up);
