// The library that `record --sampler timer` preloads. It holds all of lib/preload, whose start-up
// and whose guard around exec it shares, and adds a CPU-time timer for each thread.
#pragma once

#include "preload/preload.h"
#include "timer/capture.h"

// Without a lookup that could allocate, so that signal handlers may use it.
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

// join.c

extern struct capture capture;

// Whether the mailbox is this process's own and still read. False in the child of a vfork.
bool is_sampling(void);
// Takes a sample, or goes quiet if the recorder has gone.
void handle_tick(const siginfo_t *info, const void *context);
// An entry with `text` as its tail. NULL if there is no room.
struct timer_entry *claim_with_text(enum entry_kind kind, const char *text);

// signals.c

void take_over_signal(void);
void adopt_signal_after_fork(void);
// Lets the ticks through to this thread, whatever mask the program thinks that it has.
void admit_ticks(bool did_seem_blocked);
bool does_signal_seem_blocked(void);

// threads.c

bool prepare_threads(void);
void start_timing_thread(void); // also the one that a forked child is left with

// mappings.c

void tell_of_new_objects(void);
