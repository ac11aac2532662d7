// Its threads wait in system calls that a stop of any kind would end, and it exits if one ends.
// Further threads, as many as its argument says, wait deep in a recursion.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static char megabyte[1 << 20];

KEPT static void *in_epoll(void *unused)
{
    (void)unused;
    exit(10 + epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1));
}

KEPT static void *in_sigtimedwait(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    exit(20 + sigtimedwait(&none, NULL, &(struct timespec){.tv_sec = 1000}));
}

KEPT static void *in_half_a_write(void *unused)
{
    (void)unused;
    int ends[2];
    exit(30 + (pipe(ends) == 0 && write(ends[1], megabyte, sizeof megabyte) > 0));
}

// It is mostly running, and a stop would often find it on its way into the wait.
KEPT static void *in_short_waits(void *unused)
{
    (void)unused;
    for (int poller = epoll_create1(0);;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        if (epoll_pwait2(poller, &(struct epoll_event){0}, 1, &(struct timespec){0, 1000}, NULL))
            exit(40);
    }
}

KEPT static void *recurse(void *depth)
{
    volatile char room[200];
    room[0] = depth ? recurse((char *)depth - 1) != NULL : pause();
    return room[0] ? depth : NULL;
}

int main(int argc, char **argv)
{
    void *(*const waits[])(void *) = {in_epoll, in_sigtimedwait, in_half_a_write, in_short_waits};
    pthread_t thread;
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        pthread_create(&thread, NULL, waits[i], NULL);
    int count = argc > 1 ? atoi(argv[1]) : 0;
    for (int i = 0; i < count; i++)
        pthread_create(&thread, NULL, recurse, (void *)(count == 1 ? 1000L : 10L));
    puts("ready");
    fflush(stdout);
    pthread_exit(NULL);
}
