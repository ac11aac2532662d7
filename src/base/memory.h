// Allocation that cannot fail, and scope-bound release.
// Sizes taken from input are checked against the input's length before they come here, so running
// out means that the machine is out of memory: the process ends with a message.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Each argument is evaluated once. The counter keeps the names of nested uses apart.
#define MIN(a, b) PICK_(<, a, b, __COUNTER__)
#define MAX(a, b) PICK_(>, a, b, __COUNTER__)
#define PICK_(test, a, b, n) PICK_NAMED_(test, a, b, n)
#define PICK_NAMED_(test, a, b, n)                                                                 \
    ({                                                                                             \
        __typeof__(1 ? (a) : (b)) first_##n = (a), second_##n = (b);                               \
        first_##n test second_##n ? first_##n : second_##n;                                        \
    })

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#define NEVER_NULL __attribute__((returns_nonnull))

// Runs `function(&variable)` when the variable leaves its scope.
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointee)
#define AUTO_CLOSE CLEANUP(close_descriptor)

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
// Zeros too, for a table that is read before it is written: each page would else fault twice.
NEVER_NULL void *xtable(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL void *copy_of_bytes(const void *data, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void out_of_memory(void);

void free_pointee(void *pointer_to_pointer);
void close_descriptor(int *fd); // Accepts -1, and leaves -1 behind.

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t subtract_saturating(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

// -1, 0 or 1, for sort functions.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0.0;
}
