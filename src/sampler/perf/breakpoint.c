#include "sampler/perf/breakpoint.h"

#include "sampler/perf/attr.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RING_PAGES = 4, X86_64_DX_SI_DI = 7 << 3 };

bool breakpoint_open(struct breakpoint *breakpoint, uint32_t tid, uint64_t address)
{
    *breakpoint = (struct breakpoint){.fd = -1};
    if (architecture_of_host() != ARCH_X86_64) {
        errno = EOPNOTSUPP;
        return false;
    }
    struct perf_event_attr attr = perf_idle_attr();
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.config = attr.disabled = 0;
    attr.bp_type = HW_BREAKPOINT_X;
    attr.bp_addr = address;
    attr.bp_len = sizeof(long);
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = X86_64_DX_SI_DI;
    breakpoint->fd =
        (int)syscall(SYS_perf_event_open, &attr, (pid_t)tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return breakpoint->fd >= 0 &&
           ring_map(&breakpoint->ring, breakpoint->fd, RING_PAGES * (size_t)sysconf(_SC_PAGESIZE));
}

void breakpoint_close(struct breakpoint *breakpoint)
{
    ring_unmap(&breakpoint->ring);
    close_descriptor(&breakpoint->fd);
}

// sample = time:u64 abi:u64 rdx:u64 rsi:u64 rdi:u64
// lost   = id:u64 count:u64
static void take_record(void *context, const uint8_t *bytes)
{
    struct breakpoint_hits *hits = context;
    struct perf_record record = perf_record_at(bytes, false);
    struct breakpoint_hit hit = {.time_ns = cursor_u64(&record.body)};
    uint64_t second = cursor_u64(&record.body);
    if (record.type == PERF_RECORD_LOST)
        hits->lost += second;
    for (size_t i = BREAKPOINT_ARGUMENTS; i--;)
        hit.arguments[i] = cursor_u64(&record.body);
    if (record.type == PERF_RECORD_SAMPLE && !record.body.failed)
        vec_push(&hits->all, hit);
}

void breakpoint_drain(struct breakpoint *breakpoint, struct breakpoint_hits *ret)
{
    if (breakpoint->ring.control)
        ring_drain(&breakpoint->ring, RING_ALL, (struct record_sink){take_record, ret});
}
