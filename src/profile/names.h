// Longer names of functions and processes, for people.
#pragma once

#include "profile/profile.h"

// A method with its class, as in "HashMap.put", where its signature tells; else its name. It may be
// written to `text`, replacing what that held.
const char *function_with_class(const struct function *function, struct buffer *text);

// What qualifies that class, as "java.util". All zeros if nothing does.
struct slice function_namespace(const struct function *function);

// That class with what qualifies it, as "java.util.HashMap". All zeros if there is none.
struct slice function_class(const struct function *function);

// A method with both, as in "java.util.HashMap.put"; else its name. It may be written to `text`.
const char *qualified_function(const struct function *function, struct buffer *text);

// Appends a method's parameters without their types' namespaces, as "(Object, int)". False if its
// signature has none.
bool append_parameters(struct buffer *ret, const struct function *function);

// By function: its file or, where only its lines tell, theirs; or NULL. The caller frees the list.
const char **files_of_functions(const struct profile *profile);

// The script that the thread's process was started with, as its command line has it. Or NULL.
const char *script_of_thread(const struct profile *profile, const struct thread *thread);
