// Watches a command and its descendants for deaths by a signal. It only looks: every signal is
// delivered as it would have been.
#pragma once

#include "live/rounds.h"
#include "trace/tracer.h"

// Whether a death by this signal is a crash.
bool tells_of_crash(int signal);
// The plain marker of a process that a signal has just ended.
void mark_death(uint32_t pid, int signal, struct rounds *rounds);

// Takes the place of `launch_wait`, and gives one marker for each process that dies by a signal,
// the command included. Descendants that outlive the command are let go.
void crash_watch_wait(struct tracer *tracer, struct rounds *rounds);
