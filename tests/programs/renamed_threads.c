// A pool's thread, which is named after each job: import for 3 parts of its time, export for 1.
#include <pthread.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(long ms)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 200000; i++)
            sink++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

static __attribute__((noinline)) void run_import(void)
{
    spin(90);
}

static __attribute__((noinline)) void run_export(void)
{
    spin(30);
}

static void *work(void *unused)
{
    for (int round = 0; round < 3; round++) {
        pthread_setname_np(pthread_self(), "job-import");
        run_import();
        pthread_setname_np(pthread_self(), "job-export");
        run_export();
    }
    pthread_setname_np(pthread_self(), "idle");
    return unused;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
