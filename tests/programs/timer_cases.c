// Usage: timer_cases CASE [ARGUMENT...]
// Things that programs do, and that a signal-driven sampler could miss or disturb. Each case spins
// in functions named for it, and fails if the program's own view is not what it would be
// unrecorded.
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static char **arguments;
extern char __executable_start[] __attribute__((weak)), etext[] __attribute__((weak));

static long cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

#define SPINNER(name)                                                                              \
    void name(long ms);                                                                            \
    __attribute__((noinline)) void name(long ms)                                                   \
    {                                                                                              \
        for (long end = cpu_ms() + ms; cpu_ms() < end;)                                            \
            for (volatile int i = 0; i < 100000 + __LINE__;)                                       \
                i = i + 1;                                                                         \
    }
SPINNER(in_main)
SPINNER(in_small_stack)
SPINNER(in_blocked_thread)
SPINNER(in_c11_thread)
SPINNER(in_coroutine)
SPINNER(in_fork)
SPINNER(in_child)
SPINNER(in_library)

#ifdef AS_LIBRARY
__attribute__((constructor)) static void spin_as_it_loads(void)
{
    in_library(10);
}
#endif

static void spin(void)
{
    in_child(strtol(arguments[2], NULL, 10));
}

// Leaves less room than a signal frame takes.
static void *fill_small_stack(void *unused)
{
    pthread_attr_t attributes;
    char *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&bottom, &size);
    pthread_attr_destroy(&attributes);
    pthread_setname_np(pthread_self(), "small");
    cpu_ms();
    volatile char *filler = __builtin_alloca((size_t)((char *)&size - bottom) - 700);
    filler[0] = 0;
    in_small_stack(100);
    return unused;
}

static void *spin_blocked(void *unused)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert(sigismember(&mask, SIGURG) && sigismember(&mask, SIGPROF));
    in_blocked_thread(100);
    return unused;
}

static int spin_c11(void *unused)
{
    (void)unused;
    in_c11_thread(100);
    return 7;
}

static void threads(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_create(&thread, &attributes, fill_small_stack, NULL);
    pthread_join(thread, NULL);

    thrd_t c11;
    int result;
    thrd_create(&c11, spin_c11, NULL);
    thrd_join(c11, &result);
    assert(result == 7);

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_create(&thread, NULL, spin_blocked, NULL);
    pthread_join(thread, NULL);
    in_main(100);
}

static void run_coroutine(void)
{
    in_coroutine(100);
}

// Its stack lies between pages that cannot be read.
static void coroutine(void)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, page, PROT_READ | PROT_WRITE);
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory + page, .ss_size = page};
    inner.uc_link = &outer;
    makecontext(&inner, run_coroutine, 0);
    in_main(100);
    swapcontext(&outer, &inner);
}

static void await(pid_t child)
{
    int status;
    pid_t ended = waitpid(child, &status, 0);
    assert(ended == child && status == 0);
}

static void children(void)
{
    char *command[] = {arguments[0], "spin", "100", NULL}, *no_variables[] = {NULL};
    pid_t child = fork();
    if (child == 0) {
        in_fork(100);
        _exit(0);
    }
    await(child);
    child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        execv(command[0], command);
        _exit(1);
    }
    await(child);
    posix_spawn(&child, command[0], NULL, NULL, command, no_variables);
    await(child);
    in_main(100);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    execv(command[0], command);
    abort();
}

static void other_user(void)
{
    int error = setgid(65534) || setuid(65534);
    assert(!error);
    children();
}

static void plugin(void)
{
    void *library = dlopen(arguments[2], RTLD_NOW);
    assert(library);
}

long count_down(long from);
__attribute__((noinline)) long count_down(long from)
{
    volatile long left = from;
    while (left)
        left = left - 1;
    return left;
}

// Maps a copy of this program's code without libc, and runs that.
static void raw_mapping(void)
{
    int fd = open(arguments[2], O_RDONLY);
    char *copy = (char *)syscall(SYS_mmap, NULL, etext - __executable_start, PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE, fd, 0);
    long (*copied)(long) = (long (*)(long))(copy + ((char *)count_down - __executable_start));
    for (long end = cpu_ms() + 300; cpu_ms() < end;)
        copied(1000000);
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals = signals + 1;
}

static void own_sigprof(void)
{
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (signals < 40)
        in_main(1);
    struct itimerval left;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, &left);
    assert(left.it_interval.tv_usec == 10000);
    printf("%ld\n", cpu_ms());
}

static void own_sigurg(void)
{
    struct sigaction old;
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, &old);
    assert(old.sa_handler == SIG_DFL);
    for (int i = 0; i < 10; i++) {
        in_main(10);
        raise(SIGURG);
    }
    assert(signals == 10);

    sighandler_t replaced = signal(SIGURG, SIG_DFL);
    assert(replaced == count_signal);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    kill(getpid(), SIGURG);
    int received = sigtimedwait(&urgent, NULL, &(struct timespec){10, 0});
    assert(received == SIGURG);
    sigprocmask(SIG_UNBLOCK, &urgent, NULL);

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    in_child(100);
}

// These calls are never restarted after a handler.
static void sleeps(void)
{
    while (cpu_ms() < 300) {
        count_down(20000);
        int interrupted = nanosleep(&(struct timespec){0, 1000}, NULL) || poll(NULL, 0, 0);
        assert(!interrupted);
    }
}

static void exec_chain(void)
{
    long left = strtol(arguments[2], NULL, 10);
    char next[32];
    snprintf(next, sizeof next, "%ld", left - 1);
    for (long end = cpu_ms() + 2; cpu_ms() < end;)
        count_down(50000);
    if (left)
        syscall(SYS_execve, arguments[0], (char *[]){arguments[0], arguments[1], next, NULL},
                environ);
    assert(!left);
}

static void *live_briefly(void *unused)
{
    return unused;
}

static void many_threads(void)
{
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, live_briefly, NULL) || pthread_join(thread, NULL);
        assert(!error);
    }
    in_main(100);
}

// Waits for a line, and then until no signal frame is written to the signal stack any more.
static void outlive(void)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    assert(stack.ss_sp);
    volatile char *top = (char *)stack.ss_sp + stack.ss_size - 4096;
    puts("running");
    fflush(stdout);
    getchar();
    for (int round = 0; round < 100; round++) {
        memset((char *)top, 0, 4096);
        in_main(50);
        int ticks = 0;
        for (int i = 0; i < 4096; i++)
            ticks |= top[i];
        if (!ticks) {
            puts("quiet");
            return;
        }
    }
}

static void scribble(void)
{
    in_main(100);
    usleep(100000);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    while (fgets(line, sizeof line, maps) && !strstr(line, "memfd:jitsight-timer")) {
    }
    unsigned *words = (unsigned *)strtoul(line, NULL, 16), seed = 1;
    assert(strstr(line, "memfd:jitsight-timer"));
    for (int round = 0; round < 10; round++) {
        for (size_t i = 512 * 1024; i > 3; i--) {
            unsigned value = (unsigned)rand_r(&seed),
                     choices[] = {0, 0, value % 10, value % 400, ~value};
            words[i] = choices[(value >> 16) % 5];
        }
        usleep(20000);
    }
    syscall(SYS_exit_group, 0);
}

int main(int count, char **given)
{
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(spin),       CASE(threads), CASE(coroutine),   CASE(children),
                 CASE(other_user), CASE(plugin),  CASE(raw_mapping), CASE(own_sigprof),
                 CASE(own_sigurg), CASE(sleeps),  CASE(exec_chain),  CASE(many_threads),
                 CASE(outlive),    CASE(scribble)};
    arguments = given;
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(given[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
