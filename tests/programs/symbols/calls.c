// Spends a third of a second calling CALL, which the build defines.
#include <time.h>

void empty(void);

static inline void read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

#ifndef CALL
#define CALL read_clock
#endif

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 3)
        for (int i = 0; i < 100000; i++)
            CALL();
    return 0;
}
