// Functions to trace. Usage: calls NAME [ARGUMENT]. It calls NAME, and prints "done" if the program
// is as it should be afterwards.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
#define TRACED __attribute__((noipa)) static
#define NO_TAIL_CALL __asm__ volatile("")

static const char *argument;
static atomic_int total;
static sigjmp_buf escape;

TRACED void leaf(void)
{
    total++;
}

TRACED void twice(void)
{
    leaf();
    leaf();
    NO_TAIL_CALL;
}

TRACED void tail(void)
{
    total++;
    twice();
}

TRACED void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1);
    NO_TAIL_CALL;
}

TRACED void known(void)
{
    twice();
    tail();
    recurse(2);
    NO_TAIL_CALL;
}

TRACED void fail_to_open(void)
{
    total += open("/nonexistent/file", O_RDONLY);
    errno = 0;
}

TRACED void load(void)
{
    void *library = dlopen(argument, RTLD_NOW);
    if (library)
        ((void (*)(void))dlsym(library, "late"))();
    else
        total += dlerror() != NULL;
}

TRACED void jump_out(void)
{
    siglongjmp(escape, 1);
}

TRACED void jumps(void)
{
    if (!sigsetjmp(escape, 1))
        jump_out();
    leaf();
    NO_TAIL_CALL;
}

TRACED void handler(int number)
{
    leaf();
    if (number == SIGUSR2)
        jump_out();
}

TRACED void signals(void)
{
    raise(SIGUSR1);
    if (!sigsetjmp(escape, 1))
        raise(SIGUSR2);
    twice();
    NO_TAIL_CALL;
}

static void signals_on_own_stack(void)
{
    char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    signals();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

// The child writes only once it has sent its signals, of which one is ignored.
TRACED void blocks(void)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        static const int numbers[] = {SIGWINCH, SIGUSR1, 0};
        for (int i = 0; i < 3; i++) {
            usleep(100000);
            kill(getppid(), numbers[i]);
        }
        _exit(write(ends[1], "x", 1) != 1);
    }
    if (read(ends[0], &byte, 1) != 1)
        abort();
    twice();
    NO_TAIL_CALL;
}

TRACED void spawns(void)
{
    if (system("exit 3") != 3 << 8) // NOLINT(cert-env33-c)
        abort();
    twice();
    NO_TAIL_CALL;
}

TRACED void replaces(void)
{
    execlp("echo", "echo", "done", NULL);
}

TRACED void endless(void)
{
    puts("ready");
    fflush(stdout);
    while (access(argument, F_OK) != 0)
        leaf();
}

static void *call_often(void *unused)
{
    for (int i = 0; i < 500; i++)
        twice();
    return unused;
}

static void *wait_for_event(void *fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poll = epoll_create1(0);
    epoll_ctl(poll, EPOLL_CTL_ADD, *(int *)fd, &event);
    if (epoll_wait(poll, &event, 1, -1) != 1)
        abort();
    return NULL;
}

static void threads(void)
{
    int ends[2];
    pthread_t waiter, callers[4];
    if (pipe(ends) != 0)
        abort();
    pthread_create(&waiter, NULL, wait_for_event, &ends[0]);
    for (int i = 0; i < 4; i++)
        pthread_create(&callers[i], NULL, call_often, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(callers[i], NULL);
    if (write(ends[1], "x", 1) != 1 || pthread_join(waiter, NULL) != 0 || total != 4000)
        abort();
}

#ifdef __x86_64__
// Nine instructions.
void awkward(void);
char awkward_bytes[1 << 14];
__asm__(".text\n.type awkward, @function\nawkward:\n"
        "lea awkward_bytes(%rip), %rdi\n mov $1 << 14, %ecx\n xor %eax, %eax\n rep stosb\n"
        "pushf\n nop\n popf\n nop\n ret\n.size awkward, . - awkward");
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } cases[] = {
        {"known", known},       {"fail_to_open", fail_to_open},
        {"load", load},         {"jumps", jumps},
        {"signals", signals},   {"signals_on_own_stack", signals_on_own_stack},
        {"blocks", blocks},     {"spawns", spawns},
        {"replaces", replaces}, {"endless", endless},
        {"threads", threads},
#ifdef __x86_64__
        {"awkward", awkward},
#endif
    };
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    argument = argv[argc - 1];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (argc > 1 && strcmp(argv[1], cases[i].name) == 0)
            cases[i].function();
    known();
    puts("done");
    return 0;
}
