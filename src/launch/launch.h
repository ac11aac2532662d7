// Runs the user's command as if we were not there: its streams, signals and status pass through.
// From `launch_prepare` on, every signal is held back, so that a second Ctrl-C cannot cut the
// recording short.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "launch/group_monitor.h"

#include <signal.h>

struct launch {
    const char *program;
    pid_t pid;        // 0 once it has been waited for
    int exit_status;  // as a shell would give it
    int fatal_signal; // or 0
    int stop_signal;  // that has stopped it, until it is seen to run again; or 0

    int channel;
    struct group_monitor monitor, outsider;
    sigset_t seen;
    bool has_passed_stop; // and no SIGCONT since
};

// Where there is no command, holds back the signals that ask us to end.
// Call it before any thread is started.
void hold_ending_signals(void);
// Whether one of them comes within the time.
bool await_ending_signal(int timeout_ms);

// Appends its words, as a recording describes the command.
void put_command(struct buffer *ret, char *const *argv);

// Forks a process that waits for `launch_release`. Call it before any thread is started.
bool launch_prepare(struct launch *launch, char *const *argv, char *const *environment,
                    struct cleanup if_killed, struct error *err);
// Lets it exec. On failure it has ended, and `exit_status` is 127 or 126.
bool launch_release(struct launch *launch, struct error *err);
// Waits for its end. Meanwhile passes on the signals that were sent to us alone, and stops whenever
// it does.
void launch_wait(struct launch *launch);
// The parts of that, for a caller that waits by itself. `status` is as waitpid gives it.
void launch_pass_on(struct launch *launch, const siginfo_t *info);
void launch_note_stop(struct launch *launch); // Not for one that is being traced.
// `guard` is a process to be continued along with us, or 0.
void launch_follow_stop(struct launch *launch, pid_t guard);
void launch_note_end(struct launch *launch, int status);
// Ends a process that was never released, and gives job control back to us.
void launch_finish(struct launch *launch);
