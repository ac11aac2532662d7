// A 32-bit x86 program that needs no library, and so no 32-bit development files.
__attribute__((noinline)) static void inner(void)
{
    for (volatile int i = 0; i < 200000000; i++)
        continue;
}

__attribute__((noinline)) static void outer(void)
{
    inner();
    __asm__ volatile("" ::: "memory");
}

__attribute__((used)) static void run(void)
{
    outer();
    __asm__ volatile("int $0x80" ::"a"(1), "b"(0)); // exit(0)
}

__asm__(".text\n.globl _start\n.type _start, @function\n"
        "_start: xor %ebp, %ebp; call run; hlt\n.size _start, . - _start\n");
