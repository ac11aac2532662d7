#include "record/perf_sampler.h"

#include "record/cpu_list.h"
#include "record/kernel_settings.h"
#include "record/ring.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    PLAIN_RING_BYTES = 512 * KIB, // what the kernel allows any user for each CPU
    SMALLEST_RING_BYTES = 16 * KIB,
    USUAL_STACK_BYTES = 48 * KIB,
    SAMPLES_PER_RING = 32, // at least, where the size of the stack copy is ours to choose
    FORMAT_LOST = 1 << 4,
};

struct cpu_event {
    int fd;
    struct ring ring;
};

struct perf_sampler {
    struct sampler sampler;
    VEC(struct cpu_event) events;
    struct pollfd *polls;
};

static int open_event(struct perf_event_attr *attr, pid_t pid, uint32_t cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr wished_attr(const struct sampler_options *options,
                                          struct warnings *warnings)
{
    uint64_t rate_hz = options->rate_hz ? options->rate_hz : DEFAULT_RATE_HZ;
    uint64_t max_hz = (uint64_t)kernel_setting("perf_event_max_sample_rate", (long)rate_hz);
    if (rate_hz > max_hz)
        warn_of(warnings,
                "sampling at %" PRIu64
                " Hz, which is all that kernel.perf_event_max_sample_rate allows",
                max_hz);
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .freq = 1,
        .sample_freq = MIN(rate_hz, max_hz),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
        .read_format = FORMAT_LOST,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_hv = 1,
        .exclude_guest = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
    };
    if (options->stacks != STACKS_NONE) {
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr.sample_max_stack =
            (uint16_t)MIN(kernel_setting("perf_event_max_stack", 0), CHAIN_MAX_WORDS / 8);
    }
    uint64_t registers = unwind_register_mask(architecture_of_host());
    if (registers && (options->stacks == STACKS_AUTO || options->stacks == STACKS_DWARF)) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = registers;
        attr.exclude_callchain_user = options->stacks == STACKS_DWARF;
    }
    return attr;
}

// Gives up the wish that the error points at. False if none is left.
static bool ask_for_less(struct perf_event_attr *attr, int error)
{
    if ((error == EACCES || error == EPERM) && !attr->exclude_kernel) {
        attr->exclude_kernel = attr->exclude_callchain_kernel = 1;
    } else if (error == EINVAL && attr->read_format) {
        attr->read_format = 0; // before Linux 6.0
    } else if (error == EINVAL && attr->build_id) {
        attr->build_id = 0; // before Linux 5.12
    } else if (error == EINVAL && attr->exclude_guest) {
        attr->exclude_guest = attr->exclude_hv = 0;
    } else {
        return false;
    }
    return true;
}

static bool is_allowed(struct perf_event_attr *attr, pid_t pid, uint32_t cpu)
{
    for (;;) {
        AUTO_CLOSE int fd = open_event(attr, pid, cpu);
        if (fd >= 0 || !ask_for_less(attr, errno))
            return fd >= 0;
    }
}

static bool refuse(struct error *err)
{
    int error = errno;
    long paranoia = kernel_setting("perf_event_paranoid", 2);
    const char *remedy = "";
    if ((error == EACCES || error == EPERM) && paranoia > 2)
        remedy = "; run `sudo sysctl kernel.perf_event_paranoid=2`";
    else if (error == EACCES || error == EPERM || error == ENOSYS)
        remedy =
            "; a container or sandbox must allow that call, as Docker does with --cap-add PERFMON";
    else if (error == EMFILE)
        remedy = "; raise `ulimit -n`";
    error_set(err, ERR_OS, "cannot sample: perf_event_open: %s%s", strerror(error), remedy);
    err->os_errno = error;
    return false;
}

static bool settle_attr(struct perf_event_attr *attr, pid_t pid, uint32_t cpu, struct error *err)
{
    struct perf_event_attr clock = *attr;
    clock.type = PERF_TYPE_SOFTWARE;
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    if (is_allowed(attr, pid, cpu))
        return true;
    *attr = clock;
    return is_allowed(attr, pid, cpu) || refuse(err);
}

static void close_events(struct perf_sampler *perf)
{
    vec_each (event, &perf->events) {
        ring_unmap(&event->ring);
        close_descriptor(&event->fd);
    }
    perf->events.count = 0;
}

enum attempt { ATTEMPT_WORKED, ATTEMPT_NO_MEMORY, ATTEMPT_FAILED };

static enum attempt open_rings(struct perf_sampler *perf, struct perf_event_attr *attr, pid_t pid,
                               const u32_vec *cpus, size_t ring_bytes)
{
    attr->wakeup_watermark = (uint32_t)(ring_bytes / 4);
    vec_each (cpu, cpus) {
        struct cpu_event event = {.fd = open_event(attr, pid, *cpu)};
        if (event.fd < 0 && errno == ENODEV) // it has just gone offline
            continue;
        if (event.fd < 0)
            return ATTEMPT_FAILED;
        bool is_mapped = ring_map(&event.ring, event.fd, ring_bytes);
        vec_push(&perf->events, event);
        if (!is_mapped)
            return ATTEMPT_NO_MEMORY;
    }
    return perf->events.count ? ATTEMPT_WORKED : ATTEMPT_FAILED;
}

// A copy of the stack takes its full room in the ring, however little of it is used.
static size_t wished_ring_bytes(const struct perf_event_attr *attr, size_t cpu_count)
{
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return PLAIN_RING_BYTES;
    return cpu_count <= 8 ? 4 * MIB : cpu_count <= 16 ? 2 * MIB : MIB;
}

static bool open_largest_rings(struct perf_sampler *perf, struct perf_event_attr *attr, pid_t pid,
                               const u32_vec *cpus, uint64_t stack_bytes, struct error *err)
{
    size_t smallest = MAX(MAX(SMALLEST_RING_BYTES, 2 * stack_bytes), (size_t)sysconf(_SC_PAGESIZE));
    for (size_t size = wished_ring_bytes(attr, cpus->count); size >= smallest; size /= 2) {
        if (attr->sample_type & PERF_SAMPLE_STACK_USER)
            attr->sample_stack_user =
                (uint32_t)(stack_bytes ? stack_bytes / 8 * 8
                                       : MIN(USUAL_STACK_BYTES, size / SAMPLES_PER_RING));
        enum attempt attempt = open_rings(perf, attr, pid, cpus, size);
        if (attempt != ATTEMPT_NO_MEMORY)
            return attempt == ATTEMPT_WORKED || refuse(err);
        close_events(perf);
    }
    return fail(
        err, ERR_OS,
        "cannot sample: no locked memory is left for the sample buffers; raise `ulimit -l` or "
        "kernel.perf_event_mlock_kb, or end other recordings");
}

static void wait_for_rings(struct sampler *sampler, int timeout_ms)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    poll(perf->polls, perf->events.count, timeout_ms);
    // Once the first process has ended, its events would answer at once every time.
    for (size_t i = 0; i < perf->events.count; i++)
        if (perf->polls[i].revents & (POLLHUP | POLLERR))
            perf->polls[i].fd = -1;
}

static void drain(struct sampler *sampler, struct record_sink sink)
{
    vec_each (event, &((struct perf_sampler *)sampler)->events)
        ring_drain(&event->ring, sink);
}

static uint64_t stop(struct sampler *sampler)
{
    uint64_t lost = 0;
    vec_each (event, &((struct perf_sampler *)sampler)->events) {
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
        uint64_t count_and_lost[2];
        if (read(event->fd, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost)
            lost += count_and_lost[1];
    }
    return lost;
}

static void destroy(struct sampler *sampler)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    close_events(perf);
    vec_free(&perf->events);
    free(perf->polls);
    perf_layouts_free(&sampler->layouts);
    free(perf);
}

struct sampler *perf_sampler_open(pid_t pid, const struct sampler_options *options,
                                  struct event_log *log, struct warnings *warnings,
                                  struct error *err)
{
    static const struct sampler_ops ops = {wait_for_rings, drain, stop, destroy};
    struct perf_sampler *perf = xcalloc(1, sizeof *perf);
    perf->sampler.ops = &ops;
    struct perf_event_attr attr = wished_attr(options, warnings);
    u32_vec cpus = {0};
    if (!cpu_list_read("/sys/devices/system/cpu/online", &cpus, err) || !cpus.count)
        for (long cpu = 0; cpu < MAX(sysconf(_SC_NPROCESSORS_CONF), 1); cpu++)
            vec_push(&cpus, (uint32_t)cpu);
    bool ok = settle_attr(&attr, pid, cpus.items[0], err) &&
              open_largest_rings(perf, &attr, pid, &cpus, options->stack_bytes, err);
    vec_free(&cpus);
    if (!ok) {
        destroy(&perf->sampler);
        return NULL;
    }
    perf->polls = xcalloc(perf->events.count, sizeof *perf->polls);
    for (size_t i = 0; i < perf->events.count; i++)
        perf->polls[i] = (struct pollfd){.fd = perf->events.items[i].fd, .events = POLLIN};
    perf_layouts_add(&perf->sampler.layouts, cursor_over(&attr, sizeof attr, false), log);
    return &perf->sampler;
}
