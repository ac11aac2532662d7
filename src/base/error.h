// Errors and warnings are values. A function that can fail returns false or NULL and fills the
// caller's `struct error`; only a command prints it. The text names the file, the place and the
// cause, and then what to try. It may quote untrusted names, so it is escaped when printed.
#pragma once

#include "base/string_pool.h"

#include <pthread.h>

enum error_kind {
    ERR_NONE,
    ERR_OS,
    ERR_ABSENT,
    ERR_TRUNCATED,
    ERR_MALFORMED,
    ERR_UNSUPPORTED,
    ERR_USAGE, // a wrong call: exit status 2
};

struct error {
    enum error_kind kind;
    int os_errno;
    uint64_t offset; // these two from `fail_at`, else 0
    size_t cause_at; // in `text`
    char text[2048];
};

// `err` is NULL where a caller has no use for the cause.
void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_os(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_set_at(struct error *err, enum error_kind kind, const char *file, uint64_t offset,
                  const char *format, ...) PRINTF_LIKE(5, 6);

static inline bool failure(void)
{
    return false;
}

// Each is false, for `return fail(...)`. Macros, so that compilers and analysers know it too.
#define fail(...) (error_set(__VA_ARGS__), failure())
#define fail_os(...) (error_set_os(__VA_ARGS__), failure()) // "TEXT: strerror(errno)"
#define fail_at(...) (error_set_at(__VA_ARGS__), failure()) // "FILE: offset 0x1f40: TEXT"

// Things that the user should know, each kept once, in order. Any thread may add.
struct warnings {
    pthread_mutex_t lock;
    struct string_pool texts;
    size_t left_out; // past the limit
};

#define WARNINGS_INIT                                                                              \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

// `warnings` may be NULL.
void warn_of(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2, 3);
void warnings_free(struct warnings *warnings);
