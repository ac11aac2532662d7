// Does a fixed amount of work under deep stacks on two threads, and prints the seconds it took.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 600000, STEPS = 2000 };

__attribute__((noinline)) static uint64_t descend(uint64_t x, unsigned depth)
{
    volatile uint64_t locals[4] = {x};
    if (depth)
        return descend(x + depth, depth - 1) ^ locals[0];
    for (int i = 0; i < STEPS; i++)
        x = x * 6364136223846793005u + (x >> 29);
    return x;
}

static void *work(void *seed)
{
    uint64_t x = (uintptr_t)seed;
    for (int round = 0; round < ROUNDS; round++)
        x = descend(x, 8 + (unsigned)(x >> 59));
    return (void *)(uintptr_t)x;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    double start = now();
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)1);
    void *result = work((void *)2);
    pthread_join(other, NULL);
    printf("%.6f\n", now() - start);
    return !result;
}
