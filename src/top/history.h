// The last minute, as one complete recording in memory for each second.
#pragma once

#include "base/vec.h"
#include "store/memory_file.h"

enum { HISTORY_SECONDS = 60 };

typedef VEC(struct memory_file) memory_file_vec; // oldest first

// It starts with its lock, and otherwise as zeros.
struct history {
    pthread_mutex_t lock;
    memory_file_vec arrived;
    memory_file_vec seen;
};

// Any thread may call this one. It takes over the file.
void history_add(struct history *history, struct memory_file file);
// Until this call, what was added stays out of sight. False if there is nothing new.
bool history_advance(struct history *history);
// Writes the last seconds as one recording. `fd` is an empty regular file.
bool history_merge(const struct history *history, size_t seconds, int fd, const char *path,
                   struct error *err);
void history_free(struct history *history);
