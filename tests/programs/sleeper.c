// Sleeps as long as it computes, by turns. Usage: sleeper SECONDS TURN_MS
#include <stdlib.h>
#include <time.h>

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static volatile unsigned sink;

__attribute__((noinline)) static void compute(double seconds)
{
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (unsigned i = 0; i < 100000; i++)
            sink += i;
}

__attribute__((noinline)) static void doze(double seconds)
{
    long whole = (long)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
    sink++;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double turn = strtod(argv[2], NULL) / 1e3;
    for (long turns = (long)(strtod(argv[1], NULL) / turn / 2); turns > 0; turns--) {
        doze(turn);
        compute(turn);
    }
    return 0;
}
