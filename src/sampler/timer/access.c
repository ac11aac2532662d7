#include "sampler/timer/access.h"

#include "event/clock.h"

#include <signal.h>
#include <sys/mman.h>
#include <time.h>

bool timer_probe(struct error *why)
{
    AUTO_CLOSE int memory = memfd_create("probe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0)
        return fail_os(why, "memfd_create");
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE},
                     &timer) != 0)
        return fail_os(why, "timer_create");
    timer_delete(timer);
    return true;
}

uint64_t kernel_tick_hz(void)
{
    enum { USUAL_HZ = 250 };
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || tick.tv_nsec <= 0)
        return USUAL_HZ;
    return (NS_PER_SECOND + (uint64_t)tick.tv_nsec / 2) / (uint64_t)tick.tv_nsec;
}
