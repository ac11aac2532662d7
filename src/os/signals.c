#include "os/signals.h"

#include "os/proc.h"

#include <sys/prctl.h>

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

bool signal_is_pending(int number)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

bool signal_take(int number, long timeout_ns, siginfo_t *ret)
{
    sigset_t set = set_of(number);
    return sigtimedwait(&set, ret, &(struct timespec){.tv_nsec = timeout_ns}) == number;
}

// A traced process stays in its state until its tracer has seen the SIGCONT.
bool process_is_stopped(pid_t pid)
{
    static const char pending_label[] = "\nShdPnd:";
    CLEANUP(buffer_free) struct buffer status = {0};
    if (!proc_read((uint32_t)pid, "status", &status))
        return false;
    const char *text = buffer_text(&status), *pending = strstr(text, pending_label);
    return strcasestr(text, "\nState:\tT") && pending &&
           !has_signal(strtoull(pending + strlen(pending_label), NULL, 16), SIGCONT);
}

static void do_nothing(int number)
{
    (void)number;
}

// The signal must be unblocked to stop us, but a second one that comes before we run again is the
// command's. So a SIGWINCH is raised behind it: the kernel delivers a thread's own signals first,
// and with that handler all are blocked again.
void stop_by_signal(int number)
{
    if (signal_is_pending(SIGCONT)) // raising a stop signal would cancel it
        return;
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGWINCH, &action, NULL);
    signal(number, SIG_DFL);
    raise(number);
    raise(SIGWINCH);
    sigset_t others = action.sa_mask;
    sigdelset(&others, number);
    sigdelset(&others, SIGWINCH);
    sigsuspend(&others);
}

void die_by_signal(int number)
{
    prctl(PR_SET_DUMPABLE, 0); // unlike a limit on its size, this holds for a piped core too
    sigset_t set = set_of(number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
