// Gives each thread its timer, and a stack for the signal: its own may be too small for a signal
// frame, and so may a coroutine's.
#include "timer/timer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

// Generous, since the program's own SA_ONSTACK handlers run there too. It costs only addresses.
enum { SIGNAL_STACK_BYTES = 256 * 1024, GUARD_BYTES = 64 * 1024 };

static pthread_key_t end_of_thread;
static THREAD_LOCAL struct {
    timer_t timer;
    pid_t timer_owner; // A forked child inherits no timer.
    char *signal_stack;
} this_thread;

static void add_signal_stack(void)
{
    stack_t present;
    if (this_thread.signal_stack || sigaltstack(NULL, &present) != 0 ||
        !(present.ss_flags & SS_DISABLE))
        return;
    char *guard = mmap(NULL, GUARD_BYTES + SIGNAL_STACK_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return;
    this_thread.signal_stack = guard + GUARD_BYTES;
    if (mprotect(this_thread.signal_stack, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE) == 0)
        sigaltstack(&(stack_t){.ss_sp = this_thread.signal_stack, .ss_size = SIGNAL_STACK_BYTES},
                    NULL);
}

static void remove_signal_stack(void)
{
    stack_t present;
    if (!this_thread.signal_stack || sigaltstack(NULL, &present) != 0)
        return;
    if (present.ss_sp != this_thread.signal_stack ||
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(this_thread.signal_stack - GUARD_BYTES, GUARD_BYTES + SIGNAL_STACK_BYTES);
    this_thread.signal_stack = NULL;
}

static void stop_timing_thread(void *unused)
{
    (void)unused;
    if (this_thread.timer_owner == getpid())
        timer_delete(this_thread.timer);
    this_thread.timer_owner = 0;
    remove_signal_stack();
}

bool prepare_threads(void)
{
    return pthread_key_create(&end_of_thread, stop_timing_thread) == 0;
}

void start_timing_thread(void)
{
    add_signal_stack();
    pthread_setspecific(end_of_thread, &this_thread);
    if (capture_start_timer(&capture, (pid_t)syscall(SYS_gettid), &this_thread.timer))
        this_thread.timer_owner = getpid();
    else
        capture.mailbox.header->untimed_threads++;
}

struct thread_start {
    void *(*posix_routine)(void *);
    thrd_start_t c11_routine;
    void *argument;
    bool did_seem_blocked;
};

// NULL if the thread is to start without us.
static struct thread_start *plan_thread(struct thread_start start)
{
    timer_join();
    struct thread_start *plan = is_sampling() ? malloc(sizeof *plan) : NULL;
    start.did_seem_blocked = does_signal_seem_blocked();
    if (plan)
        *plan = start;
    return plan;
}

// Not inlined, so that the routines below end in tail calls and are in nobody's stack.
__attribute__((noinline)) static void begin_thread(struct thread_start *plan)
{
    admit_ticks(plan->did_seem_blocked);
    free(plan);
    start_timing_thread();
    errno = 0;
}

static void *run_posix_thread(void *plan)
{
    struct thread_start start = *(struct thread_start *)plan;
    begin_thread(plan);
    return start.posix_routine(start.argument);
}

static int run_c11_thread(void *plan)
{
    struct thread_start start = *(struct thread_start *)plan;
    begin_thread(plan);
    return start.c11_routine(start.argument);
}

EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                          void *(*start_routine)(void *), void *arg)
{
    struct thread_start *plan =
        plan_thread((struct thread_start){.posix_routine = start_routine, .argument = arg});
    if (!plan)
        return NEXT(pthread_create)(newthread, attr, start_routine, arg);
    int result = NEXT(pthread_create)(newthread, attr, run_posix_thread, plan);
    if (result != 0)
        free(plan);
    return result;
}

EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct thread_start *plan =
        plan_thread((struct thread_start){.c11_routine = func, .argument = arg});
    if (!plan)
        return NEXT(thrd_create)(thr, func, arg);
    int result = NEXT(thrd_create)(thr, run_c11_thread, plan);
    if (result != thrd_success)
        free(plan);
    return result;
}
