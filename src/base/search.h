// Binary search.
#pragma once

#include <stddef.h>

// How many of `count` items come before a place. `is_before` tests the item at `index`, which this
// declares; it must hold for all items up to the place, and for none after.
//
//     size_t later = count_before(i, count, starts[i] <= address);
#define count_before(index, count, is_before)                                                      \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (is_before)                                                                         \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
