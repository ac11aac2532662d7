// A checksum and a sort for BOLT to lay out. Compiled twice, the second time with -DSECOND, so that
// the program has two static functions named `mix`.
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum { COUNT = 2000 };

unsigned checksum(const unsigned *values, int count);

static NOINLINE unsigned mix(unsigned value, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        if (value == 12345)
            puts("a rare value");
        value = value * 1664525 + 1013904223 + (value >> 13);
    }
    return value;
}

#ifdef SECOND
unsigned checksum(const unsigned *values, int count)
{
    unsigned sum = 0;
    for (int i = 0; i < count; i++)
        sum = mix(sum ^ values[i], 200);
    return sum;
}
#else
static NOINLINE void sort(unsigned *values, int count)
{
    for (int i = 1; i < count; i++) {
        unsigned value = values[i];
        int at = i;
        for (; at && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

int main(int argc, char **argv)
{
    static unsigned values[COUNT];
    unsigned state = 1;
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 200; round > 0; round--) {
        for (int i = 0; i < COUNT; i++)
            values[i] = state = mix(state, 50);
        sort(values, COUNT);
        state ^= checksum(values, COUNT);
    }
    printf("%u\n", state);
    return 0;
}
#endif
