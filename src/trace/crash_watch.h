// Watches a command and its descendants for deaths by a signal. It only looks: every signal is
// delivered as it would have been.
#pragma once

#include "event/marker.h"
#include "launch/launch.h"

// The marker is valid only during the call.
struct marker_sink {
    void (*take)(void *context, const struct marker_event *marker);
    void *context;
};

// Whether a death by this signal is a crash.
bool tells_of_crash(int signal);
// The plain marker of a process that a signal has just ended.
void mark_death(uint32_t pid, int signal, struct marker_sink sink);

struct crash_watch;

// Call it just before `launch_release`, and all else from the same thread. NULL if ptrace is
// denied.
struct crash_watch *crash_watch_start(struct launch *launch, struct error *err);
// Takes the place of `launch_wait`, and gives one marker for each process that dies by a signal,
// the command included. Descendants that outlive the command are let go.
void crash_watch_wait(struct crash_watch *watch, struct marker_sink sink);
void crash_watch_destroy(struct crash_watch *watch); // Accepts NULL.
