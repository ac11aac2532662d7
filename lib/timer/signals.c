// Shares our signal with the program, which sees only the action and the masks that it set itself.
//
// While it has no handler for the signal, blocking it is only pretended, so that threads which
// block everything are still sampled. Once it has one, its masks are obeyed.
#include "timer/timer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

// A new action goes into the next place, so that no handler reads half of one.
static struct sigaction actions[8];
static atomic_uint next_action;
static const struct sigaction *_Atomic programs_action; // NULL until the signal is ours
static pid_t action_owner; // The child of a vfork shares our memory, but not our actions.
static THREAD_LOCAL bool seems_blocked;

static bool is_pretending(void)
{
    const struct sigaction *action = programs_action;
    return action && !is_real_handler(action);
}

static void remember_action(const struct sigaction *action)
{
    struct sigaction *place = &actions[next_action++ % COUNT_OF(actions)];
    *place = *action;
    programs_action = place;
}

// The program may want it from sigwait or a signalfd. So the thread blocks it after all, until it
// next sets its mask, and the signal is sent again.
static void leave_pending(siginfo_t *info, ucontext_t *context)
{
    sigaddset(&context->uc_sigmask, TIMER_SIGNAL);
    if (info->si_code == SI_TKILL)
        syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), TIMER_SIGNAL);
    else if (syscall(SYS_rt_sigqueueinfo, getpid(), TIMER_SIGNAL, info) != 0)
        kill(getpid(), TIMER_SIGNAL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    int saved_errno = errno;
    if (capture_owns_signal(&capture, info)) {
        handle_tick(info, context);
    } else if (!is_pretending()) {
        const struct sigaction *action = programs_action;
        if (action->sa_flags & SA_RESETHAND)
            remember_action(&(struct sigaction){.sa_handler = SIG_DFL});
        capture_forward(action, info, context);
    } else if (seems_blocked && info->si_code != SI_TIMER) {
        leave_pending(info, context);
    }
    errno = saved_errno;
}

static void change_own_signal(int how, sigset_t *ret_old)
{
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, TIMER_SIGNAL);
    set_signal_mask(how, &ours, ret_old);
}

static int stand_in_for(const struct sigaction *action)
{
    struct sigaction ours = capture_action(on_signal, action);
    remember_action(action);
    if (is_real_handler(action) && seems_blocked)
        change_own_signal(SIG_BLOCK, NULL);
    seems_blocked = seems_blocked && !is_real_handler(action);
    return NEXT(sigaction)(TIMER_SIGNAL, &ours, NULL);
}

void take_over_signal(void)
{
    struct sigaction given;
    NEXT(sigaction)(TIMER_SIGNAL, NULL, &given);
    action_owner = getpid();
    stand_in_for(&given);
    admit_ticks(false);
}

void adopt_signal_after_fork(void)
{
    action_owner = getpid();
}

void admit_ticks(bool did_seem_blocked)
{
    sigset_t old;
    sigemptyset(&old);
    if (is_pretending())
        change_own_signal(SIG_UNBLOCK, &old);
    seems_blocked = did_seem_blocked || sigismember(&old, TIMER_SIGNAL) == 1;
}

bool does_signal_seem_blocked(void)
{
    return seems_blocked;
}

static bool is_ours_to_answer(int number)
{
    return number == TIMER_SIGNAL && programs_action;
}

EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    if (!is_ours_to_answer(sig))
        return NEXT(sigaction)(sig, act, oact);
    struct sigaction old = *programs_action;
    int result = 0;
    if (act)
        result = action_owner == getpid() ? stand_in_for(act) : NEXT(sigaction)(sig, act, NULL);
    if (oact)
        *oact = old;
    return result;
}

static sighandler_t set_handler(sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    return sigaction(TIMER_SIGNAL, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT sighandler_t signal(int sig, sighandler_t handler)
{
    return is_ours_to_answer(sig) ? set_handler(handler, SA_RESTART) : NEXT(signal)(sig, handler);
}

// What `signal` stands for in a program that was compiled as strict ISO C.
EXPORT sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
    return is_ours_to_answer(sig) ? set_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
                                  : NEXT(__sysv_signal)(sig, handler);
}

static int change_mask(__typeof__(sigprocmask) *next, int how, const sigset_t *set, sigset_t *old)
{
    bool did_seem_blocked = seems_blocked, is_named = set && sigismember(set, TIMER_SIGNAL) == 1;
    bool pretends = is_named && how != SIG_UNBLOCK && is_pretending();
    sigset_t without;
    if (pretends) {
        without = *set;
        sigdelset(&without, TIMER_SIGNAL);
    }
    if (is_named || (set && how == SIG_SETMASK))
        seems_blocked = pretends;
    int result = next(how, pretends ? &without : set, old);
    if (result != 0)
        seems_blocked = did_seem_blocked;
    else if (old && did_seem_blocked)
        sigaddset(old, TIMER_SIGNAL);
    return result;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    return change_mask(NEXT(sigprocmask), how, set, oset);
}

EXPORT int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    return change_mask(NEXT(pthread_sigmask), how, newmask, oldmask);
}
