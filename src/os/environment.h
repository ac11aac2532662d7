// The environment that a command is to run in.
#pragma once

#include "base/string_pool.h"
#include "base/vec.h"

struct environment {
    VEC(char *) entries; // ends with NULL
    struct string_pool strings;
};

void environment_copy(struct environment *ret, char *const *entries);
// The one that a process was started with. Empty, and false, if it cannot be read.
bool environment_of_process(struct environment *ret, uint32_t pid);
void environment_free(struct environment *environment);

const char *environment_get(const struct environment *environment, const char *name); // or NULL
// Sets it to the list of those of the two items that are neither NULL nor empty.
void environment_set_list(struct environment *environment, const char *name, const char *first,
                          const char *second);
// Preloads one of our libraries, or with NULL none, after the user's and in place of any other of
// ours, such as that of a recording around this one.
void environment_preload(struct environment *environment, const char *library);
