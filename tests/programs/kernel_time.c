// Computes in the kernel for 0.45 s, then sleeps for 0.15 s. With -DGROWS, it sleeps in a frame
// whose size only the frame pointer tells.
#include <alloca.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static volatile char sink;

__attribute__((noinline)) static void doze(void)
{
#ifdef GROWS
    if (!sink)
        *(volatile char *)alloca((size_t)sink + 100) = 0;
#endif
    nanosleep(&(struct timespec){.tv_nsec = 150000000}, NULL);
    sink++;
}

int main(void)
{
    static char bytes[1 << 20];
    int fd = open("/dev/urandom", O_RDONLY);
    while (clock() < CLOCKS_PER_SEC * 45 / 100)
        if (read(fd, bytes, sizeof bytes) < 0)
            return 1;
    doze();
    return 0;
}
