// Many threads, each computing for a while.
// Usage: crowd THREADS MS_EACH PAUSE_US. All live until the last has begun, PAUSE_US after the one
// before; with a pause they compute only once standard input has ended.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t all_begun;
static double seconds_each;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *crowd_work(void *unused)
{
    pthread_barrier_wait(&all_begun);
    for (double end = cpu_seconds() + seconds_each; cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    unsigned count = (unsigned)strtoul(argv[1], NULL, 10);
    unsigned pause_us = (unsigned)strtoul(argv[3], NULL, 10);
    seconds_each = strtod(argv[2], NULL) / 1e3;
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_barrier_init(&all_begun, NULL, count + 1);
    for (unsigned i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, crowd_work, NULL) != 0)
            abort();
        usleep(pause_us);
    }
    while (pause_us && getchar() != EOF)
        continue;
    pthread_barrier_wait(&all_begun);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return 0;
}
