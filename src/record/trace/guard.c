#include "record/trace/guard.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// A real-time signal is queued, so it cannot merge with one that the whole process group got.
#define RELAY_SIGNAL SIGRTMIN

enum { FROM_KERNEL = 0x100 }; // added to a relayed signal's number

static int relay_until_end(pid_t worker)
{
    static const int relayed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&held, relayed[i]);
    sigprocmask(SIG_BLOCK, &held, NULL);
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&held, &info) <= 0 || info.si_signo == SIGCHLD)
            continue;
        int value = info.si_signo | (info.si_code == SI_KERNEL ? FROM_KERNEL : 0);
        sigqueue(worker, RELAY_SIGNAL, (union sigval){.sival_int = value});
    }
    return status;
}

bool guard_split(bool *ret_is_worker, int *ret_exit_status, struct error *err)
{
    struct sigaction given_child_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &given_child_action);
    pid_t first = getpid(), worker = fork();
    if (worker < 0)
        return fail_os(err, "cannot start the tracing process");
    *ret_is_worker = worker == 0;
    if (worker == 0) {
        sigaction(SIGCHLD, &given_child_action, NULL);
        prctl(PR_SET_NAME, "call-tracer"); // so that `killall jitsight` spares it
        prctl(PR_SET_PDEATHSIG, RELAY_SIGNAL);
        return getppid() == first || fail(err, ERR_OS, "killed before the command was started");
    }
    int status = relay_until_end(worker);
    if (WIFSIGNALED(status))
        return fail(err, ERR_OS,
                    "the tracing process has died (%s); the command may die at its next breakpoint",
                    strsignal(WTERMSIG(status)));
    *ret_exit_status = WEXITSTATUS(status);
    return true;
}

void guard_watch(sigset_t *ret_awaited)
{
    sigemptyset(ret_awaited);
    sigaddset(ret_awaited, SIGCHLD);
    sigaddset(ret_awaited, RELAY_SIGNAL);
    pthread_sigmask(SIG_BLOCK, ret_awaited, NULL);
}

bool guard_unwrap(siginfo_t *info)
{
    if (info->si_signo != RELAY_SIGNAL)
        return true;
    if (info->si_code != SI_QUEUE)
        return false;
    int value = info->si_value.sival_int;
    *info = (siginfo_t){.si_signo = value & ~FROM_KERNEL,
                        .si_code = value & FROM_KERNEL ? SI_KERNEL : SI_USER};
    return true;
}
