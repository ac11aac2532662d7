// A third of the CPU time is in `brief`, which gets a new thread or process for each 0.7 ms.
// Usage: short_threads threads|processes|living COUNT. With `living`, the threads never end, and
// all begins with a line on standard input. Says "done", and waits for standard input to end.
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef PROFILES_ITSELF
#include <jitsight/sampler.h>
#endif

static bool stays;
static sem_t has_worked;

static inline double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline void compute_until(double end_ms)
{
    while (cpu_ms() < end_ms)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

__attribute__((noinline)) static void *brief(void *unused)
{
    compute_until(0.7);
    sem_post(&has_worked);
    while (stays)
        pause();
    return unused;
}

__attribute__((noinline)) static void steady(void)
{
    compute_until(cpu_ms() + 1.4);
}

static void run_process(void)
{
    if (fork() == 0) {
        brief(NULL);
        _exit(0);
    }
    wait(NULL);
}

static void run_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, brief, NULL) != 0)
        abort();
    if (stays)
        sem_wait(&has_worked);
    else
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    sem_init(&has_worked, 0, 0);
    stays = strcmp(argv[1], "living") == 0;
    if (stays)
        getchar();
#ifdef PROFILES_ITSELF
    struct jitsight_sampler *sampler;
    struct jitsight_sampler_options options = {.struct_size = sizeof options,
                                               .method = PROFILES_ITSELF};
    if (jitsight_sampler_start(&options, &sampler) != 0)
        return 1;
#endif
    for (long left = strtol(argv[2], NULL, 10); left; left--) {
        if (strcmp(argv[1], "processes") == 0)
            run_process();
        else
            run_thread();
        steady();
    }
#ifdef PROFILES_ITSELF
    if (jitsight_sampler_stop(sampler) != 0)
        return 1;
#endif
    puts("done");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
