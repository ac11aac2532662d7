// Longer names of functions and processes, for people.
#pragma once

#include "profile/profile.h"

// A method with its class, as in "HashMap.put", where its signature tells; else its name. It may be
// written to `text`, replacing what that held.
const char *function_with_class(const struct function *function, struct buffer *text);

// The script that the thread's process was started with, as its command line has it. Or NULL.
const char *script_of_thread(const struct profile *profile, const struct thread *thread);
