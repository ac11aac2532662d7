// Stands in for what the library uses of macOS, with the clock's unit of Apple's processors and a
// clock that stands still.
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t numer, denom;
} mach_timebase_info_data_t;

#define mach_timebase_info(unit) (*(unit) = (mach_timebase_info_data_t){125, 3})
#define mach_absolute_time() UINT64_C(300000000000000001)
#define issetugid() 0
#define pthread_threadid_np(thread, ret) (*(ret) = 7)
