// Spends 0.2 s of CPU time in its own code, in the vdso and in a signal handler. It includes no
// header, so that building it for 32-bit x86 needs only that C library's shared object.
enum { MONOTONIC = 1, THREAD_CPU_TIME = 3, USER_SIGNAL = 10, ROUNDS = 2000 };

struct moment {
    long seconds, nanoseconds;
};

int clock_gettime(int clock, struct moment *ret);
void (*signal(int number, void (*handler)(int)))(int);
int raise(int number);

#define OWN_FRAME __attribute__((noinline)) static

OWN_FRAME void compute(void)
{
    for (volatile int i = 0; i < 20 * ROUNDS; i++)
        continue;
}

OWN_FRAME void read_clock(void)
{
    struct moment now;
    for (int i = 0; i < ROUNDS; i++)
        clock_gettime(MONOTONIC, &now);
}

OWN_FRAME void handle(int number)
{
    for (volatile int i = 0; i < number * ROUNDS; i++)
        continue;
}

OWN_FRAME void drive(void)
{
    struct moment used = {0};
    while (used.seconds == 0 && used.nanoseconds < 200000000) {
        compute();
        read_clock();
        raise(USER_SIGNAL);
        clock_gettime(THREAD_CPU_TIME, &used);
    }
}

int main(void)
{
    signal(USER_SIGNAL, handle);
    drive();
    return 0;
}

#ifdef __i386__
// In place of crt1.o: __libc_start_main(main, argc, argv, 0, 0, rtld_fini, stack_end).
__asm__(".text\n.globl _start\n.type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined eip\n"
        "xor %ebp, %ebp; pop %esi; mov %esp, %ecx; and $-16, %esp; push %eax\n"
        "push %esp; push %edx; push $0; push $0; push %ecx; push %esi; push $main\n"
        "call __libc_start_main; hlt\n"
        ".cfi_endproc\n.size _start, . - _start\n");
#endif
