// A growable array of any type. All zeros is an empty one. Growing moves the items.
// The macros evaluate `vec` more than once.
#pragma once

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;

NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

// Makes room for `extra` more items.
#define vec_reserve(vec, extra)                                                                    \
    ((!(vec)->items || (vec)->count + (extra) > (vec)->capacity)                                   \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (vec)->count + (extra),  \
                                          sizeof *(vec)->items))                                   \
         : (void)0)

// The item may be a compound literal, and may read the vector.
#define vec_push(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                         \
        vec_reserve(vec, 1);                                                                       \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

#define vec_append(vec, source, n)                                                                 \
    do {                                                                                           \
        size_t appended_ = (n);                                                                    \
        vec_reserve(vec, appended_);                                                               \
        if (appended_)                                                                             \
            memcpy((vec)->items + (vec)->count, source, appended_ * sizeof *(vec)->items);         \
        (vec)->count += appended_;                                                                 \
    } while (0)

// The vector must not be empty, which this also tells the analyser.
#define vec_last(vec)                                                                              \
    (((vec)->items ? (void)0 : __builtin_unreachable()), (vec)->items)[(vec)->count - 1]

// Declares `item` as a pointer to each item in turn. The vector must not grow meanwhile.
#define vec_each(item, vec)                                                                        \
    for (__typeof__(&*(vec)->items) item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

// The first item for which the condition on the pointer `item` holds, or NULL.
#define vec_find(item, vec, ...)                                                                   \
    ({                                                                                             \
        __typeof__(&*(vec)->items) found_ = NULL;                                                  \
        vec_each (item, vec)                                                                       \
            if (__VA_ARGS__) {                                                                     \
                found_ = item;                                                                     \
                break;                                                                             \
            }                                                                                      \
        found_;                                                                                    \
    })

// Keeps, in order, the items for which the condition on the pointer `item` holds.
#define vec_keep_if(item, vec, ...)                                                                \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        vec_each (item, vec)                                                                       \
            if (__VA_ARGS__)                                                                       \
                (vec)->items[kept_++] = *(item);                                                   \
        (vec)->count = kept_;                                                                      \
    } while (0)

// Frees a local vector when it leaves its scope. Its first member is the pointer to free.
#define AUTO_VEC AUTO_FREE

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
