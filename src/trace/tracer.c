#include "trace/tracer.h"

#include "event/clock.h"
#include "os/kernel_settings.h"
#include "os/proc.h"
#include "trace/remote.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SYSTEM_CALL_TRAP = SIGTRAP | 0x80,
    // A thread that sleeps in the kernel cannot stop. The kernel lets it go when we exit.
    LEAVING_PATIENCE_MS = 2000,
    // Once the command has stopped, its children need us a little longer to do the same.
    SUSPEND_DELAY_MS = 100,
    BUSY_STOPS = 64, // how many may come before signals get their turn
};

static void explain_denial(struct error *err)
{
    int cause = errno;
    long scope = kernel_setting("yama/ptrace_scope", 0);
    struct proc_status us = {0};
    proc_read_status((uint32_t)getpid(), &us);
    const char *why = "a security module such as SELinux or AppArmor forbids it; look for the "
                      "denial in the audit log";
    if (us.tracer)
        why = "a debugger or strace is following jitsight's children; run jitsight without it";
    else if (scope >= 3)
        why = "kernel.yama.ptrace_scope is 3, which holds until a reboot; set it to 1 in "
              "/etc/sysctl.d and reboot";
    else if (scope == 2 && geteuid() != 0)
        why = "kernel.yama.ptrace_scope is 2; run as root, or `sudo sysctl "
              "kernel.yama.ptrace_scope=1`";
    else if (us.has_seccomp_filter)
        why = "a seccomp filter forbids it; start the container with `--cap-add SYS_PTRACE`, or "
              "allow ptrace and process_vm_readv in its seccomp profile";
    else if (cause == ENOSYS)
        why = "this kernel or emulator does not have it; run on the real machine";
    error_set(err, ERR_OS, "ptrace is denied (%s): %s", strerror(cause), why);
}

bool tracer_start(struct tracer *tracer, struct launch *launch, struct guard *guard,
                  struct error *err)
{
    pid_t pid = launch->pid;
    *tracer = (struct tracer){.launch = launch, .guard = guard};
    vec_push(&tracer->tracees, (struct tracee){.tid = pid, .pid = pid});
    if (!ARCH_CAN_TRACE)
        return fail(err, ERR_UNSUPPORTED, "tracing needs an x86-64 or AArch64 build of jitsight");
    // Reading memory may be forbidden by itself. Until its exec, the child has our variables.
    char probe = 0;
    errno = 0;
    if (remote_read_all(pid, (uintptr_t)&trace_arch, &probe, sizeof probe) &&
        ptrace_with(PTRACE_SEIZE, pid, 0,
                    PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                        PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC))
        return true;
    explain_denial(err);
    return false;
}

void tracer_free(struct tracer *tracer)
{
    vec_free(&tracer->tracees);
    vec_free(&tracer->queued);
}

static struct tracee *find(struct tracer *tracer, pid_t tid)
{
    return vec_find(tracee, &tracer->tracees, tracee->tid == tid);
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
    if (tracee)
        *tracee = tracer->tracees.items[--tracer->tracees.count];
}

static void interrupt(struct tracee *tracee)
{
    tracee->was_interrupted = ptrace_with(PTRACE_INTERRUPT, tracee->tid, 0, 0);
}

void tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t except_tid)
{
    vec_each (tracee, &tracer->tracees)
        if (tracee->pid == pid && tracee->tid != except_tid && !tracee->is_in_system_call)
            interrupt(tracee);
}

void tracer_release(struct tracer *tracer, pid_t kept_tid)
{
    tracer->is_releasing = true;
    vec_each (tracee, &tracer->tracees) {
        if (tracee->tid == kept_tid || tracee->is_leaving)
            continue;
        tracee->is_leaving = true;
        interrupt(tracee);
    }
}

static void wind_up(struct tracer *tracer)
{
    tracer_release(tracer, 0);
    tracer->give_up_ns = monotonic_now_ns() + LEAVING_PATIENCE_MS * NS_PER_MS;
}

// A trap of ours may be queued behind the stop, and would kill a thread that we had let go.
static bool has_queued_trap(pid_t tid)
{
    struct __ptrace_peeksiginfo_args request = {.nr = 1};
    for (siginfo_t info; ptrace(PTRACE_PEEKSIGINFO, tid, &request, &info) == 1; request.off++)
        if (info.si_signo == SIGTRAP && info.si_code > 0)
            return true;
    return false;
}

static void let_go(struct tracer *tracer, const struct stop *stop, int signal)
{
    if (stop->tracee->has_breakpoints)
        stop->tracee->has_breakpoints = !arch_set_breakpoints(stop->tid, NULL, 0);
    // At its entry, a system call would be broken off with no chance to repeat it.
    if (stop->kind == STOP_SYSTEM_CALL_ENTRY)
        interrupt(stop->tracee);
    if (stop->kind == STOP_SYSTEM_CALL_ENTRY || has_queued_trap(stop->tid))
        ptrace_with(PTRACE_CONT, stop->tid, 0, (uint64_t)signal);
    else if (ptrace_with(PTRACE_DETACH, stop->tid, 0, (uint64_t)signal))
        forget(tracer, stop->tracee);
}

void tracer_resume(struct tracer *tracer, const struct stop *stop, enum pace pace, int signal)
{
    static const enum __ptrace_request requests[] = {[PACE_FREE] = PTRACE_CONT,
                                                     [PACE_SYSTEM_CALLS] = PTRACE_SYSCALL,
                                                     [PACE_STEP] = PTRACE_SINGLESTEP};
    if (stop->tracee->is_leaving) {
        let_go(tracer, stop, signal);
        return;
    }
    stop->tracee->is_stepping = pace == PACE_STEP;
    ptrace_with(requests[pace], stop->tid, 0, (uint64_t)signal);
}

// A new thread's first stop and its parent's word of it come in either order.
static void adopt(struct tracer *tracer, pid_t tid, bool is_stopped)
{
    struct proc_status status = {.pid = (uint32_t)tid};
    if (find(tracer, tid))
        return;
    proc_read_status((uint32_t)tid, &status);
    if (!is_stopped && !status.tracer)
        return;
    pid_t pid = (pid_t)status.pid;
    vec_push(&tracer->tracees,
             (struct tracee){.tid = tid, .pid = pid, .is_leaving = tracer->is_releasing});
    vec_push(&tracer->queued, (struct stop){.kind = STOP_BIRTH,
                                            .tid = tid,
                                            .pid = pid,
                                            .parent = tid == pid ? (pid_t)status.parent : pid});
}

static void take_death(struct tracer *tracer, pid_t tid, int status)
{
    struct tracee *tracee = find(tracer, tid);
    bool is_command = tid == tracer->launch->pid;
    if (tracee || is_command)
        vec_push(&tracer->queued,
                 (struct stop){.kind = STOP_DEATH,
                               .tid = tid,
                               .pid = tracee ? tracee->pid : tid,
                               .fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0});
    forget(tracer, tracee);
    if (is_command) {
        launch_note_end(tracer->launch, status);
        wind_up(tracer);
    }
}

static void read_system_call(struct stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    ptrace_into(PTRACE_GET_SYSCALL_INFO, stop->tid, sizeof info, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        stop->kind = STOP_SYSTEM_CALL_ENTRY;
        stop->entry.number = info.entry.nr;
        memcpy(stop->entry.arguments, info.entry.args, sizeof stop->entry.arguments);
    } else if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
        stop->kind = STOP_SYSTEM_CALL_EXIT;
        stop->result.value = info.exit.rval;
        stop->result.is_error = info.exit.is_error;
    }
}

// The thread that calls exec takes the place and the number of the first.
static void take_exec(struct tracer *tracer, pid_t pid, pid_t former_tid)
{
    if (former_tid != pid && find(tracer, former_tid)) {
        forget(tracer, find(tracer, pid));
        find(tracer, former_tid)->tid = pid;
    }
}

// This kind of stop tells both that a process was stopped and, with SIGTRAP, that it goes on.
// True if the thread is to stay as it is until SIGCONT.
static bool take_group_stop(struct tracer *tracer, const struct tracee *tracee, int signal)
{
    if (tracee->pid == tracer->launch->pid)
        tracer->launch->stop_signal = signal == SIGTRAP ? 0 : signal;
    return signal != SIGTRAP && !tracee->is_leaving &&
           ptrace_with(PTRACE_LISTEN, tracee->tid, 0, 0);
}

static void take_stop(struct tracer *tracer, pid_t tid, int status)
{
    int event = status >> 16;
    unsigned long other_tid = 0;
    if (event && event != PTRACE_EVENT_STOP)
        ptrace_into(PTRACE_GETEVENTMSG, tid, 0, &other_tid);
    struct stop stop = {.tid = tid};
    if (event == PTRACE_EVENT_EXEC) {
        stop.kind = STOP_EXEC;
        take_exec(tracer, tid, (pid_t)other_tid);
    } else if (!event && WSTOPSIG(status) == SYSTEM_CALL_TRAP) {
        read_system_call(&stop);
    } else if (!event && ptrace_into(PTRACE_GETSIGINFO, tid, 0, &stop.signal)) {
        stop.kind = STOP_SIGNAL;
    }
    adopt(tracer, tid, true);
    if (other_tid && event != PTRACE_EVENT_EXEC)
        adopt(tracer, (pid_t)other_tid, false);
    if (event == PTRACE_EVENT_STOP && take_group_stop(tracer, find(tracer, tid), WSTOPSIG(status)))
        return;
    // Births are told first.
    vec_push(&tracer->queued, stop);
    memmove(tracer->queued.items + 1, tracer->queued.items,
            (tracer->queued.count - 1) * sizeof stop);
    tracer->queued.items[0] = stop;
}

// Only because it is traced does a thread wake for a signal that it ignores.
static bool is_ignored_by_default(int signal)
{
    return signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG;
}

static bool ends_step(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code > 0 && info->si_code <= TRAP_UNK &&
           trace_arch.step_codes >> info->si_code & 1;
}

static void attach_tracee(struct stop *stop, struct tracee *tracee)
{
    stop->tracee = tracee;
    stop->pid = tracee->pid;
    tracee->is_in_system_call = stop->kind == STOP_SYSTEM_CALL_ENTRY;
    if (tracee->is_in_system_call) {
        tracee->system_call = stop->entry;
        return;
    }
    if (stop->kind == STOP_SIGNAL && tracee->is_stepping && ends_step(&stop->signal)) {
        stop->kind = STOP_STEP;
        tracee->is_stepping = false;
    }
    if (tracee->was_interrupted ||
        (stop->kind == STOP_SIGNAL && is_ignored_by_default(stop->signal.si_signo)))
        arch_repeat_broken_wait(stop->tid);
    tracee->was_interrupted = false;
}

static void take_signal(struct tracer *tracer, const siginfo_t *info)
{
    int number = info->si_signo;
    if (!tracer->launch->pid)
        return;
    launch_pass_on(tracer->launch, info);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        vec_push(&tracer->queued, (struct stop){.kind = STOP_REQUEST_TO_END});
}

static bool take_guard_news(struct tracer *tracer)
{
    siginfo_t info;
    enum guard_news news = tracer->guard ? guard_receive(tracer->guard, &info) : GUARD_SILENT;
    if (news == GUARD_SIGNAL)
        take_signal(tracer, &info);
    if (news == GUARD_GONE) {
        vec_push(&tracer->queued, (struct stop){.kind = STOP_ABANDONED});
        wind_up(tracer);
        tracer->launch->pid = 0; // nobody is left to take its status
    }
    return news != GUARD_SILENT;
}

static void follow_stop(struct tracer *tracer)
{
    struct launch *launch = tracer->launch;
    if (launch->pid && !find(tracer, launch->pid))
        launch_note_stop(launch);
    if (tracer->suspend_ns && monotonic_now_ns() >= tracer->suspend_ns) {
        launch_follow_stop(launch, tracer->guard ? tracer->guard->pid : 0);
        tracer->suspend_ns = 0;
    }
    if (!launch->stop_signal)
        tracer->suspend_ns = 0;
    else if (!tracer->suspend_ns)
        tracer->suspend_ns = monotonic_now_ns() + SUSPEND_DELAY_MS * NS_PER_MS;
}

static void await_signal(struct tracer *tracer, bool may_sleep)
{
    enum { TICK_MS = 20 };
    if (take_guard_news(tracer))
        return;
    follow_stop(tracer);
    struct timespec limit = {0, may_sleep ? TICK_MS * NS_PER_MS : 0};
    bool has_limit = !may_sleep || tracer->suspend_ns || tracer->give_up_ns;
    sigset_t all;
    sigfillset(&all);
    siginfo_t info;
    while (sigtimedwait(&all, &info, has_limit ? &limit : NULL) > 0) {
        if (!tracer->guard) // else the guard's signals count, and ours only wake us
            take_signal(tracer, &info);
        if (may_sleep || info.si_signo != SIGCHLD)
            return;
    }
}

bool tracer_next(struct tracer *tracer, struct stop *ret)
{
    while (!tracer->queued.count) {
        if (tracer->give_up_ns &&
            (!tracer->tracees.count || monotonic_now_ns() >= tracer->give_up_ns))
            return false;
        int status;
        bool is_signals_turn = ++tracer->stop_count % BUSY_STOPS == 0;
        pid_t tid = is_signals_turn ? 0 : waitpid(-1, &status, __WALL | __WNOTHREAD | WNOHANG);
        if (tid <= 0)
            await_signal(tracer, !is_signals_turn);
        else if (WIFSTOPPED(status))
            take_stop(tracer, tid, status);
        else
            take_death(tracer, tid, status);
    }
    *ret = tracer->queued.items[--tracer->queued.count];
    struct tracee *tracee = ret->kind < STOP_BIRTH ? find(tracer, ret->tid) : NULL;
    if (tracee)
        attach_tracee(ret, tracee);
    return true;
}
