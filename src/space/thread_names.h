// The names that threads had over time. A thread is any key. All zeros is an empty set.
#pragma once

#include "base/map.h"

struct thread_name {
    const char *text;           // or NULL
    uint64_t from_ns, until_ns; // the answer is the same throughout [from, until)
};

struct renaming {
    uint64_t time_ns;
    const char *text;
    bool is_inherited; // from the thread that started this one
};

typedef VEC(struct renaming) renaming_vec;

struct thread_names {
    struct id_map history_of_thread;
    VEC(renaming_vec) histories; // each oldest first
};

// In order of time. Borrows the text, and does nothing if that is NULL.
void thread_names_add(struct thread_names *names, uint64_t thread, struct renaming renaming);
// A thread's first name also stands for the time before it.
struct thread_name thread_names_find(const struct thread_names *names, uint64_t thread,
                                     uint64_t time_ns);
void thread_names_free(struct thread_names *names);
