// Preloaded into jitsight, it makes perf_event_open answer as MOCK_KERNEL says:
//   dead-counters  hardware events open and never fire
//   live-counters  they count nanoseconds
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static bool is_mocked(const char *kernel)
{
    const char *chosen = getenv("MOCK_KERNEL");
    return chosen && strcmp(chosen, kernel) == 0;
}

long syscall(long number, ...);

long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr attr;
    if (number == SYS_perf_event_open) {
        attr = *(struct perf_event_attr *)first;
        first = &attr;
        if (attr.type == PERF_TYPE_HARDWARE) {
            attr.type = PERF_TYPE_SOFTWARE;
            attr.config =
                is_mocked("dead-counters") ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
        }
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
