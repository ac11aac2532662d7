// The folder in which requests wait until a store has taken them, a file for each. A request is
// known by the time at which its interval began.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct spooled {
    uint64_t time_ns, disk_bytes;
};

struct request_spool {
    char *path;
    int fd; // locked, so that no two recorders send one request
    uint64_t limit_bytes;

    // One thread at a time, through the functions that take no const spool.
    VEC(struct spooled) waiting; // oldest first
    uint64_t disk_bytes;
};

// Takes a folder below `parent` that no other recorder has, and that only those of the same `key`
// ever had. It lists what they left.
bool request_spool_open(struct request_spool *spool, const char *parent, uint64_t key,
                        uint64_t limit_bytes, struct error *err);
void request_spool_close(struct request_spool *spool); // Accepts all zeros.

// `request` is a line with the query, and then the body. It waits only once it has been added.
bool request_spool_write(const struct request_spool *spool, uint64_t time_ns,
                         const struct buffer *request, struct spooled *ret, struct error *err);
// `ret_query` points into `ret_file`, and the body follows its NUL.
bool request_spool_read(const struct request_spool *spool, uint64_t time_ns,
                        struct buffer *ret_file, const char **ret_query, struct error *err);

void request_spool_add(struct request_spool *spool, struct spooled request);
void request_spool_remove(struct request_spool *spool, uint64_t time_ns);
// Removes the oldest requests but that of `spared_ns` until the rest fit. Returns how many.
size_t request_spool_trim(struct request_spool *spool, uint64_t spared_ns);
