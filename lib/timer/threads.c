// Gives each thread its timer, and a stack for the signal: its own may be too small for a signal
// frame, and so may a coroutine's.
#include "timer/timer.h"

#include <dlfcn.h>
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
static void (*next_exit)(int status);
static THREAD_LOCAL struct {
    timer_t timer;
    pid_t timer_owner; // A forked child inherits no timer.
    pid_t told_by;     // the process in which it has told of its end
    char *signal_stack;
    uintptr_t routine;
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

// The recorder sets the thread's CPU time against its samples. That time begins before the timer
// does, so it includes an exec and the dynamic loader.
__attribute__((destructor)) static void tell_of_end(void)
{
    struct timespec used;
    if (!is_sampling() || this_thread.told_by == getpid() ||
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) != 0)
        return;
    this_thread.told_by = getpid();
    struct timer_entry *entry = mailbox_claim(capture.mailbox, ENTRY_THREAD_END, 0);
    if (!entry)
        return;
    entry->end.routine = this_thread.routine;
    entry->end.cpu_ns = (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
    mailbox_publish(capture.mailbox, entry);
}

static void stop_timing_thread(void *unused)
{
    (void)unused;
    if (this_thread.timer_owner == getpid())
        timer_delete(this_thread.timer);
    this_thread.timer_owner = 0;
    tell_of_end();
    remove_signal_stack();
}

// Shells and forked workers end in this way, past all destructors.
EXPORT void _exit(int status)
{
    tell_of_end();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

bool prepare_threads(void)
{
    next_exit = (__typeof__(next_exit))dlsym(RTLD_NEXT, "_exit"); // not safe in a signal handler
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
    this_thread.routine =
        plan->posix_routine ? (uintptr_t)plan->posix_routine : (uintptr_t)plan->c11_routine;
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
