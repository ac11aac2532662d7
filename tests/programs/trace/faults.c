// Faults in `culprit`, which `caller` calls. Usage: faults HOW, which says what happens then.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
#define SEPARATE __attribute__((noipa)) static

static const char *how = "";
static sigjmp_buf escape;
static volatile int *volatile nowhere = (int *)0x10;

static int is(const char *word)
{
    return strstr(how, word) != NULL;
}

SEPARATE void culprit(void)
{
    *nowhere = 1;
}

SEPARATE int overflow(int depth) // NOLINT(misc-no-recursion)
{
    volatile int frame[64] = {depth};
    return (depth < 0 ? 0 : overflow(depth + 1)) + frame[0];
}

SEPARATE void *caller(void *result)
{
    if (is("overflow"))
        overflow(0);
    else if (is("wild"))
        ((void (*)(void))nowhere)();
    else
        culprit();
    __asm__ volatile("");
    return result;
}

static void handler(int number)
{
    if (is("recover"))
        siglongjmp(escape, 1);
    if (is("abort"))
        abort();
    signal(number, SIG_DFL);
    raise(number);
}

int main(int argc, char **argv)
{
    static char stack[1 << 16];
    how = argv[argc - 1];
    if (is("own-stack"))
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    if (is("recover") || is("abort") || is("raise"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
                  NULL);
    pthread_t thread;
    if (is("thread") && pthread_create(&thread, NULL, caller, NULL) == 0)
        pthread_join(thread, NULL);
    if (!sigsetjmp(escape, 1))
        caller(NULL);
    if (is("then-quit"))
        abort();
    return 0;
}
