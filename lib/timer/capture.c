#include "timer/capture.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KERNEL_SIGSET_BYTES = _NSIG / 8, SMALLEST_PAGE_BYTES = 4096 };

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

// The kernel's encoding, which pthread_getcpuclockid gives only for a pthread_t.
clockid_t cpu_clock_of(pid_t tid)
{
    enum { PER_THREAD_SCHEDULER_TIME = 6 };
    return (clockid_t)(~(unsigned)tid << 3 | PER_THREAD_SCHEDULER_TIME);
}

// A random phase gives a thread that lives for less than a period its fair chance. The kernel looks
// at the timer only when it ticks, so the phase picks a tick, and the timer is due before that.
static uint64_t first_expiry_ns(uint64_t period_ns)
{
    struct timespec tick = {.tv_nsec = 1};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t phase_ns = (timer_now_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 16) % period_ns;
    return 1 + phase_ns - phase_ns % (uint64_t)tick.tv_nsec;
}

bool capture_start_timer(const struct capture *capture, pid_t tid, timer_t *ret)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = (void *)capture};
    event._sigev_un._tid = tid;
    if (timer_create(cpu_clock_of(tid), &event, ret) != 0)
        return false;
    struct itimerspec times = {as_timespec(capture->period_ns),
                               as_timespec(first_expiry_ns(capture->period_ns))};
    timer_settime(*ret, 0, &times, NULL);
    return true;
}

bool capture_owns_signal(const struct capture *capture, const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == capture;
}

void capture_stop_timer_of(const siginfo_t *info)
{
    static const struct itimerspec never;
    syscall(SYS_timer_settime, info->si_timerid, 0, &never, NULL);
}

// The kernel reads the set before it looks at the operation, which is invalid.
static bool is_readable(const void *address)
{
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, KERNEL_SIGSET_BYTES) != 0 &&
           errno == EINVAL;
}

// Volatile, lest it become a call of memcpy, where a sanitizer would object to what is read.
__attribute__((no_sanitize("address", "undefined"))) static size_t
copy_readable_pages(uint8_t *to, const volatile uint8_t *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uintptr_t address = (uintptr_t)(from + i), within = address % SMALLEST_PAGE_BYTES;
        if ((i == 0 || within == 0) && !is_readable((const void *)(address - within)))
            return i;
        to[i] = from[i];
    }
    return size;
}

// Nobody knows where a coroutine's stack ends, so the kernel copies, and stops where memory does.
size_t capture_memory(void *to, uintptr_t from, size_t size, uint32_t tid)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long copied = syscall(SYS_process_vm_readv, tid, &local, 1ul, &remote, 1ul, 0ul);
    if (copied >= 0)
        return (size_t)copied;
    return errno == EFAULT ? 0 : copy_readable_pages(to, remote.iov_base, size);
}

bool capture_sample(const struct capture *capture, const siginfo_t *info, const void *context)
{
    struct mailbox box = capture->mailbox;
    struct timer_entry *entry =
        mailbox_claim(box, ENTRY_SAMPLE, sizeof(struct timer_state) + capture->stack_bytes);
    if (!entry)
        entry = mailbox_claim(box, ENTRY_BARE_SAMPLE, sizeof(uint64_t));
    if (!entry) {
        box.header->lost_samples++;
        return false;
    }
    // The kernel looks at CPU timers only when it ticks, so one signal may stand for many periods.
    entry->period_ns = capture->period_ns * (1 + (uint64_t)info->si_overrun);
    if (entry->kind == ENTRY_BARE_SAMPLE) {
        struct timer_state state;
        capture_registers(context, &state);
        memcpy(entry->tail, &state.ip, sizeof state.ip);
    } else {
        struct timer_state *state = (struct timer_state *)entry->tail;
        uintptr_t sp = capture_registers(context, state);
        entry->tail_bytes =
            sizeof *state + capture_memory(state->stack, sp, capture->stack_bytes, entry->tid);
        mailbox_hold(box, entry);
    }
    mailbox_publish(box, entry);
    return true;
}

// Ours runs with all signals blocked: a handler that interrupted it would find neither the
// program's stack nor its registers, and profilers and garbage collectors look at both.
struct sigaction capture_action(void (*handler)(int, siginfo_t *, void *),
                                const struct sigaction *programs)
{
    int restart = is_real_handler(programs) ? programs->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    sigfillset(&action.sa_mask);
    return action;
}

void set_signal_mask(int how, const sigset_t *set, sigset_t *ret_old)
{
    syscall(SYS_rt_sigprocmask, how, set, ret_old, KERNEL_SIGSET_BYTES);
}

void capture_forward(const struct sigaction *programs, siginfo_t *info, void *context)
{
    if (!is_real_handler(programs))
        return;
    sigset_t mask;
    sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &programs->sa_mask);
    if (!(programs->sa_flags & SA_NODEFER))
        sigaddset(&mask, TIMER_SIGNAL);
    set_signal_mask(SIG_SETMASK, &mask, NULL);
    if (programs->sa_flags & SA_SIGINFO)
        programs->sa_sigaction(TIMER_SIGNAL, info, context);
    else
        programs->sa_handler(TIMER_SIGNAL);
}
