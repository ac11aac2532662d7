#include "sampler/perf/access.h"

#include "os/cpu_list.h"
#include "os/kernel_settings.h"
#include "sampler/perf/ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOWER_PARANOIA "sudo sysctl kernel.perf_event_paranoid=2"
#define ALLOW_IN_DOCKER "docker run --cap-add PERFMON ..."

enum { USUAL_PARANOIA = 2, NO_SUCH_SETTING = -100, TRIAL_PERIOD = 100000, TRIAL_CPU_MS = 20 };

static int open_for(enum perf_scope scope)
{
    bool counts = scope == SCOPE_COUNTERS, is_wide = scope == SCOPE_MACHINE;
    struct perf_event_attr attr = {.type = counts ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config =
                                       counts ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = TRIAL_PERIOD,
                                   .disabled = 1,
                                   .exclude_kernel = scope != SCOPE_KERNEL};
    return (int)syscall(SYS_perf_event_open, &attr, is_wide ? -1 : 0, is_wide ? sched_getcpu() : -1,
                        -1, PERF_FLAG_FD_CLOEXEC);
}

// Computes until the event gives a sample, which takes a working counter some microseconds.
static bool never_fires(int fd)
{
    // A hybrid processor's counters rest while this thread is on a core of the other kind.
    CLEANUP(id_map_free) struct id_map counter_types = {0};
    cpu_counter_types("/sys/bus/event_source/devices", &counter_types);
    struct ring ring;
    if (counter_types.entries.count || !ring_map(&ring, fd, (size_t)sysconf(_SC_PAGESIZE)))
        return false;
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    bool is_silent = true;
    for (uint64_t end_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_MS * NS_PER_MS;
         is_silent && clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (int i = 0; is_silent && i < TRIAL_PERIOD; i++)
            is_silent = ring_free_bytes(&ring) == ring.data_bytes;
    ring_unmap(&ring);
    return is_silent;
}

int perf_scope_error(enum perf_scope scope)
{
    AUTO_CLOSE int fd = open_for(scope);
    if (fd < 0)
        return errno;
    return scope == SCOPE_COUNTERS && never_fires(fd) ? ETIME : 0;
}

int perf_access_error(void)
{
    return perf_scope_error(SCOPE_OWN_CODE);
}

bool perf_can_map_rings(size_t bytes)
{
    size_t cpus = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), mapped = 0;
    AUTO_FREE struct ring *rings = xcalloc(cpus, sizeof *rings);
    for (; mapped < cpus; mapped++) {
        AUTO_CLOSE int fd = open_for(SCOPE_OWN_CODE);
        if (fd < 0 || !ring_map(&rings[mapped], fd, bytes))
            break;
    }
    for (size_t i = 0; i < mapped; i++)
        ring_unmap(&rings[i]);
    return mapped == cpus;
}

// The kernel's own check answers EACCES. Filters usually answer EPERM or ENOSYS, and come first.
struct perf_refusal explain_perf_refusal(int error)
{
    long paranoia = kernel_setting("perf_event_paranoid", NO_SUCH_SETTING);
    bool is_denied = error == EACCES || error == EPERM;
    if (error == EMFILE)
        return (struct perf_refusal){"no descriptor is left for perf_event_open", "ulimit -n 4096",
                                     "run `ulimit -n 4096`"};
    if (error == EACCES && paranoia > USUAL_PARANOIA)
        return (struct perf_refusal){"kernel.perf_event_paranoid denies perf_event_open",
                                     LOWER_PARANOIA, "run `" LOWER_PARANOIA "`"};
    if ((is_denied || (error == ENOSYS && paranoia != NO_SUCH_SETTING)) &&
        prctl(PR_GET_SECCOMP) > 0)
        return (struct perf_refusal){"a seccomp filter denies perf_event_open", ALLOW_IN_DOCKER,
                                     "allow that call, as `" ALLOW_IN_DOCKER "` does"};
    if (is_denied)
        return (struct perf_refusal){"a security policy denies perf_event_open", NULL,
                                     "allow perf_event in the SELinux or AppArmor policy"};
    return (struct perf_refusal){
        "this kernel has no working perf_event_open", NULL,
        "use a kernel built with CONFIG_PERF_EVENTS, outside any emulator"};
}
