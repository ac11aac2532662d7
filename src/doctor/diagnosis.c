// Where it can be tried, it is tried: settings, capabilities and filters all have a say.
#include "doctor/diagnosis.h"

#include "os/kernel_settings.h"
#include "os/scratch_folder.h"
#include "sampler/perf/access.h"
#include "sampler/proc_listing.h"
#include "sampler/sampler.h"
#include "sampler/timer/access.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#define SYSCTL "sudo sysctl "

static struct verdict well(const char *finding)
{
    return (struct verdict){HEALTH_OK, finding};
}

static struct verdict check_perf(struct string_pool *strings)
{
    int error = perf_access_error();
    if (!error)
        return well("your own processes can be sampled");
    struct perf_refusal refusal = explain_perf_refusal(error);
    return (struct verdict){HEALTH_UNAVAILABLE,
                            refusal.command
                                ? refusal.cause
                                : pool_format(strings, "%s; %s", refusal.cause, refusal.remedy),
                            refusal.command};
}

static struct verdict check_timer(struct string_pool *strings)
{
    struct error why;
    if (!timer_probe(&why))
        return (struct verdict){HEALTH_UNAVAILABLE, pool_text(strings, why.text),
                                why.os_errno == EAGAIN ? "ulimit -i 4096" : NULL};
    return well(pool_format(strings, "up to %" PRIu64 " Hz, the rate of the kernel's tick",
                            kernel_tick_hz()));
}

static struct verdict check_kernel_frames(struct string_pool *strings)
{
    (void)strings;
    if (perf_scope_error(SCOPE_KERNEL))
        return (struct verdict){HEALTH_UNAVAILABLE, "time in the kernel is left out",
                                SYSCTL "kernel.perf_event_paranoid=1"};
    if (!kernel_mapping().mapping.start)
        return (struct verdict){HEALTH_LIMITED, "sampled, but the kernel hides its names",
                                SYSCTL "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"};
    return well("sampled and named");
}

static struct verdict check_whole_machine(struct string_pool *strings)
{
    (void)strings;
    if (perf_scope_error(SCOPE_MACHINE))
        return (struct verdict){HEALTH_UNAVAILABLE, "record -a is not allowed",
                                SYSCTL "kernel.perf_event_paranoid=0"};
    return well("record -a is allowed");
}

static struct verdict check_counters(struct string_pool *strings)
{
    (void)strings;
    if (perf_scope_error(SCOPE_COUNTERS))
        return (struct verdict){HEALTH_UNAVAILABLE,
                                "none, as in most virtual machines; a clock is sampled instead"};
    return well("cycles can be sampled");
}

static struct verdict check_rate(struct string_pool *strings)
{
    long hz = kernel_setting("perf_event_max_sample_rate", DEFAULT_RATE_HZ);
    const char *finding = pool_format(strings, "up to %ld Hz", hz);
    if (hz < DEFAULT_RATE_HZ)
        return (struct verdict){HEALTH_LIMITED, finding,
                                SYSCTL "kernel.perf_event_max_sample_rate=100000"};
    return well(finding);
}

static struct verdict check_locked_memory(struct string_pool *strings)
{
    (void)strings;
    enum { ROOMY_RING_BYTES = 2 << 20 }; // holds 32 whole copies of the stack
    if (perf_can_map_rings(ROOMY_RING_BYTES))
        return well("enough for whole copies of the stack");
    return (struct verdict){HEALTH_LIMITED, "scarce, so less of each stack is copied",
                            SYSCTL "kernel.perf_event_mlock_kb=4100"};
}

static struct verdict check_open_files(struct string_pool *strings)
{
    enum { ROOMY_FILES = 2048 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const char *finding = pool_format(strings, "up to %ju", (uintmax_t)limit.rlim_max);
    if (limit.rlim_max >= ROOMY_FILES)
        return well(finding);
    return (struct verdict){HEALTH_LIMITED,
                            pool_format(strings, "%s, too few to attach to many threads", finding),
                            "sudo prlimit --nofile=65536 --pid $$"};
}

static struct verdict check_ptrace(struct string_pool *strings)
{
    (void)strings;
    enum { OPEN, CHILDREN_ONLY, ADMIN_ONLY, NEVER };
    long scope = kernel_setting("yama/ptrace_scope", OPEN);
    if (scope >= NEVER)
        return (struct verdict){HEALTH_UNAVAILABLE,
                                "kernel.yama.ptrace_scope=3 forbids it until the machine restarts"};
    if (scope == OPEN || geteuid() == 0)
        return well("allowed for your own processes");
    return (struct verdict){scope == CHILDREN_ONLY ? HEALTH_LIMITED : HEALTH_UNAVAILABLE,
                            scope == CHILDREN_ONLY
                                ? "only for commands, so -p with --off-cpu has no stacks"
                                : "forbidden, so trace fails and --off-cpu has no stacks",
                            SYSCTL "kernel.yama.ptrace_scope=0"};
}

static struct verdict check_scratch(struct string_pool *strings)
{
    const char *const places[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && access(places[i], W_OK | X_OK) == 0 &&
            is_fit_for_other_processes(places[i], false))
            return well(pool_format(strings, "%s can hold runtimes' dumps", places[i]));
    return (struct verdict){HEALTH_UNAVAILABLE,
                            "none is both writable and executable, so generated code has no names",
                            "mkdir -p ~/tmp && export TMPDIR=~/tmp"};
}

static const struct {
    const char *id, *title;
    struct verdict (*check)(struct string_pool *strings);
    bool needs_perf, is_sampler;
} checks[] = {
    {"perf", "perf events", check_perf, .is_sampler = true},
    {"timer", "timer", check_timer, .is_sampler = true},
    {"kernel", "kernel frames", check_kernel_frames, .needs_perf = true},
    {"whole_machine", "whole machine", check_whole_machine, .needs_perf = true},
    {"counters", "hardware counters", check_counters, .needs_perf = true},
    {"rate", "sampling rate", check_rate, .needs_perf = true},
    {"locked_memory", "locked memory", check_locked_memory, .needs_perf = true},
    {"open_files", "open files", check_open_files},
    {"ptrace", "reading other processes", check_ptrace},
    {"scratch", "temporary folder", check_scratch},
};

void diagnose_machine(struct diagnosis *diagnosis)
{
    bool has_perf = !perf_access_error();
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct verdict verdict = checks[i].needs_perf && !has_perf
                                     ? (struct verdict){HEALTH_UNAVAILABLE, "needs perf events"}
                                     : checks[i].check(&diagnosis->strings);
        vec_push(&diagnosis->machine,
                 (struct machine_check){checks[i].id, checks[i].title, verdict});
        if (checks[i].is_sampler && verdict.health == HEALTH_OK && !diagnosis->sampler)
            diagnosis->sampler = checks[i].id;
    }
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    vec_free(&diagnosis->machine);
    vec_free(&diagnosis->runtimes);
    pool_free(&diagnosis->strings);
}
