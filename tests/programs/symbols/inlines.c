// Spins for argv[1] milliseconds in a function with two levels of inlining.
#include <stdlib.h>
#include <time.h>

#ifndef SPIN
#define SPIN spin
#endif

static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
    return (value ^ sink) * 2654435761u;
}

static inline __attribute__((always_inline)) void churn(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink = mix(i);
}

static __attribute__((noinline)) void SPIN(long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        churn(1000000);
}

int main(int argc, char **argv)
{
    SPIN(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    return 0;
}
