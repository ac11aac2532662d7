// The native app and server of the manual, with the calls that its commands name.
#include <dlfcn.h>
#include <time.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
__attribute__((noipa)) static unsigned handle(unsigned x)
{
    for (unsigned i = 0; i < 300; i++)
        x = (x * 31 + i) ^ (x >> 7);
    return x;
}

int main(void)
{
    unsigned x = !dlopen("libc.so.6", RTLD_LAZY);
    for (int i = 0; i < 200 || clock() < CLOCKS_PER_SEC / 10; i++)
        x = handle(x);
    return 0;
}
