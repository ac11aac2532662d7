#include "trace/guard.h"

#include "os/channel.h"
#include "os/descriptors.h"
#include "os/signals.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

// The worker stops when the command does, and we stop with it.
static int relay_until_end(pid_t worker, int channel, const sigset_t *all)
{
    close_inherited_descriptors(KEEP_STDERR);
    for (;;) {
        int status = 0;
        if (waitpid(worker, &status, WNOHANG | WUNTRACED) != 0) {
            if (!WIFSTOPPED(status))
                return status;
            stop_by_signal(WSTOPSIG(status));
        }
        siginfo_t info;
        if (sigwaitinfo(all, &info) <= 0 || (info.si_signo == SIGCHLD && info.si_code > 0))
            continue;
        if (info.si_signo == SIGCONT)
            kill(worker, SIGCONT);
        channel_send(channel, &info, sizeof info);
        kill(worker, SIGCHLD);
    }
}

bool guard_split(struct guard *guard, int *ret_exit_status, struct error *err)
{
    sigset_t all, given_mask;
    struct sigaction given_child_action;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &given_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &given_child_action);
    *guard = (struct guard){.pid = getpid(),
                            .fatal_signal = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE,
                                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    pid_t worker = guard->fatal_signal == MAP_FAILED ? -1 : fork_with_channel(&guard->channel);
    if (worker < 0)
        return fail_os(err, "cannot start the tracing process");
    guard->is_worker = worker == 0;
    if (guard->is_worker) {
        sigaction(SIGCHLD, &given_child_action, NULL);
        sigprocmask(SIG_SETMASK, &given_mask, NULL);
        prctl(PR_SET_NAME, "call-tracer"); // so that `killall jitsight` spares it
        prctl(PR_SET_PDEATHSIG, SIGCONT);  // which wakes it even if it is stopped
        return getppid() == guard->pid ||
               fail(err, ERR_OS, "killed before the command was started");
    }
    int status = relay_until_end(worker, guard->channel, &all);
    close_descriptor(&guard->channel);
    if (WIFSIGNALED(status))
        return fail(err, ERR_OS,
                    "the tracing process has died (%s); the command may die at its next breakpoint",
                    strsignal(WTERMSIG(status)));
    *ret_exit_status = WEXITSTATUS(status);
    return true;
}

enum guard_news guard_receive(struct guard *guard, siginfo_t *ret)
{
    ssize_t size = guard->channel < 0 ? -1 : recv(guard->channel, ret, sizeof *ret, MSG_DONTWAIT);
    if (size < 0)
        return GUARD_SILENT;
    if (size == 0) {
        close_descriptor(&guard->channel);
        return GUARD_GONE;
    }
    return GUARD_SIGNAL;
}
