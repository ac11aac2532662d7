#include "record/perf_access.h"

#include "record/kernel_settings.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOWER_PARANOIA "sudo sysctl kernel.perf_event_paranoid=2"
#define ALLOW_IN_DOCKER "docker run --cap-add PERFMON ..."

enum { USUAL_PARANOIA = 2, NO_SUCH_SETTING = -100 };

int perf_access_error(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : 0;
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
