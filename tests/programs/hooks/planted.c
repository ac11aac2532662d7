// Allocations and waits whose truth is known. It prints the bytes allocated, or the time waited.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
#define APART __attribute__((noinline, noclone))

enum { ROUNDS = 250000, SMALL = 1000, LARGE = 3 * SMALL, LEAKED = 400, WORKERS = 3, TURNS = 40 };

static void *volatile last;
static void *leaked[ROUNDS];

APART static void large(void)
{
    last = malloc(LARGE);
    free(last);
}

APART static void small(void)
{
    last = calloc(1, SMALL);
    free(last);
}

APART static void leak(int round)
{
    leaked[round] = realloc(leaked[round], LEAKED);
}

static void free_all(void)
{
    for (int round = 0; round < ROUNDS; round++)
        free(leaked[round]);
}

static void allocate(void)
{
    atexit(free_all);
    for (int round = 0; round < ROUNDS; round++) {
        large();
        small();
        leak(round);
    }
    printf("%ld\n", (long)ROUNDS * (LARGE + SMALL + LEAKED));
}

static pthread_mutex_t planted = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static atomic_long waited_ns;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

APART static void *contend(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++) {
        long start_ns = now_ns();
        pthread_mutex_lock(&planted);
        waited_ns += now_ns() - start_ns;
        usleep(2000);
        pthread_mutex_unlock(&planted);
        usleep(100);
    }
    return unused;
}

APART static void *idle(void *unused)
{
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_work, &queue);
    return unused;
}

static void wait_for_locks(void)
{
    pthread_t threads[WORKERS], idler;
    for (int i = 0; i < WORKERS; i++) {
        pthread_create(&idler, NULL, idle, NULL);
        pthread_create(&threads[i], NULL, contend, NULL);
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", waited_ns);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "fork") == 0 && fork())
        wait(NULL);
    else if (strcmp(mode, "lock") == 0)
        wait_for_locks();
    else
        allocate();
    return 0;
}
