// Spins briefly in one thread for each argument, which becomes that thread's name.
#include <pthread.h>
#include <sys/prctl.h>

static inline __attribute__((always_inline)) void step(volatile long *sum, long value)
{
    *sum += value * *sum;
}

static __attribute__((noinline)) void spin(void)
{
    volatile long sum = 0;
    for (long i = 0; i < 15000000; i++)
        step(&sum, i);
}

static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    spin();
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, argv[i]) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
