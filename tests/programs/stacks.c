// Spends a fifth of a second of CPU time where stacks are hard to walk.
// Usage: stacks SCENE [DEPTH]. The scenes are at the end.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
// After a call, this keeps it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

static int depth;

static bool has_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec == 0 && used.tv_nsec < 200000000;
}

OWN_FRAME static void spin(void)
{
    while (has_time())
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

OWN_FRAME static void in_vdso(void)
{
    while (has_time())
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

// Needs -fno-builtin.
OWN_FRAME static void in_plt(void)
{
    for (int sum = 0; has_time();)
        for (int i = 0; i < 100000; i++) {
            sum ^= abs(i);
            __asm__ volatile("" : "+r"(sum));
        }
}

OWN_FRAME static void in_kernel(void)
{
    while (has_time())
        for (int i = 0; i < 1000; i++)
            getppid();
}

OWN_FRAME static void handler(int number)
{
    spin();
    _exit(number == 0);
}

OWN_FRAME static void await_alarm(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    ualarm(10000, 0);
    for (;;)
        STAY();
}

OWN_FRAME static int compare(const void *a, const void *b)
{
    spin();
    return *(const int *)a - *(const int *)b;
}

OWN_FRAME static void in_callback(void)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    STAY();
}

OWN_FRAME static void realigned(void)
{
    _Alignas(64) char aligned[64];
    void *sized = __builtin_alloca((size_t)depth + 16);
    __asm__ volatile("" ::"r"(aligned), "r"(sized) : "memory");
    spin();
    STAY();
}

OWN_FRAME static void recurse(int left)
{
    volatile long locals[3] = {left};
    if (left > 1)
        recurse(left - 1);
    else
        spin();
    locals[1] = locals[0];
}

OWN_FRAME static void *recursion_thread(void *unused)
{
    recurse(depth);
    STAY();
    return unused;
}

static void recursion(void)
{
    recursion_thread(NULL);
}

// A buffer larger than any copy of the stack lies between the leaf and the root.
OWN_FRAME static void *large_frame(void *unused)
{
    char buffer[100000];
    __asm__ volatile("" ::"r"(buffer) : "memory");
    recurse(depth);
    STAY();
    return unused;
}

static void large_frames(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, large_frame, NULL);
    large_frame(NULL);
    pthread_join(thread, NULL);
}

#ifdef __x86_64__
void starts_with_trap(void);
void untabled_outer(void);

// Only the first has tables. The others misuse %rbp.
__asm__(".text\n"
        ".type starts_with_trap, @function\n"
        "starts_with_trap: .cfi_startproc; ud2; .cfi_endproc\n"
        ".size starts_with_trap, . - starts_with_trap\n"
        ".type untabled_leaf, @function\n"
        "untabled_leaf: push %rbp; sub $40, %rsp; mov $100000, %ebp\n"
        "1: dec %ebp; jnz 1b; add $40, %rsp; pop %rbp; ret\n"
        ".size untabled_leaf, . - untabled_leaf\n"
        ".type untabled_outer, @function\n"
        "untabled_outer: push %rbx; push %rbp; xor %ebp, %ebp; call untabled_leaf\n"
        "pop %rbp; pop %rbx; ret\n"
        ".size untabled_outer, . - untabled_outer\n");

OWN_FRAME static void trap(void)
{
    sigaction(SIGILL, &(struct sigaction){.sa_handler = handler}, NULL);
    starts_with_trap();
    STAY();
}

OWN_FRAME static void in_assembly(void)
{
    while (has_time())
        untabled_outer();
}
#endif

static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {
    {"vdso", in_vdso},        {"plt", in_plt},           {"kernel", in_kernel},
    {"alarm", await_alarm},   {"callback", in_callback}, {"realigned", realigned},
    {"recursion", recursion}, {"large", large_frames},
#ifdef __x86_64__
    {"trap", trap},           {"assembly", in_assembly},
#endif
};

int main(int argc, char **argv)
{
    depth = argc > 2 ? atoi(argv[2]) : 1;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    }
    fputs("usage: stacks SCENE [DEPTH]\n", stderr);
    return 2;
}
