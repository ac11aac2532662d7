// Gives threads the names that their runtimes have for them, of which the kernel keeps 15 bytes.
#pragma once

#include "base/map.h"
#include "event/sample.h"
#include "space/reader.h"

// All zeros has asked about no thread.
struct thread_naming {
    struct id_map by_tid; // to `threads`
    VEC(struct named_thread) threads;
};

// Takes the kernel's changes: after one, the thread is asked about anew.
void thread_naming_note(struct thread_naming *naming, const struct space_event *change);
// A better name for the sample's thread than the space has, or NULL. It lives as long as the
// reader.
const char *thread_naming_ask(struct thread_naming *naming, const struct space *space,
                              const struct process *process, const struct sample_event *sample);
void thread_naming_free(struct thread_naming *naming);
