// Calls that go through the PLT. It needs no libc, so it builds for any architecture.
int first(void), second(void), address_taken(void);

static int implementation(void)
{
    return 1;
}

__attribute__((used)) static int (*choose(void))(void)
{
    return implementation;
}

// Hidden, it is relocated without a symbol. On i386 clang would then not call it through the PLT.
#ifndef __i386__
__attribute__((visibility("hidden")))
#endif
__attribute__((ifunc("choose"))) int
chosen(void);

#define CALLER(callee)                                                                             \
    int call_##callee(void);                                                                       \
    int call_##callee(void)                                                                        \
    {                                                                                              \
        return callee() + 1;                                                                       \
    }

CALLER(first)
CALLER(second)
CALLER(address_taken)
CALLER(chosen)

// With a GOT slot of its own, bfd moves a function's stub to .plt.got.
void *take_address(void);
void *take_address(void)
{
    return address_taken;
}
