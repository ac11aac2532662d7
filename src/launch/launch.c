#include "launch/launch.h"

#include "os/channel.h"
#include "os/signals.h"

#include <sys/syscall.h>
#include <sys/wait.h>

enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

// Under nohup, a hangup is none of them.
static sigset_t ending_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGQUIT);
    sigaddset(&set, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return set;
}

void hold_ending_signals(void)
{
    sigset_t set = ending_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    // A closed pipe or a limit on file size must not end us before we have cleaned up.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool await_ending_signal(int timeout_ms)
{
    sigset_t set = ending_signals();
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    return sigtimedwait(&set, NULL, &timeout) > 0;
}

void put_command(struct buffer *ret, char *const *argv)
{
    for (char *const *word = argv; *word; word++)
        buffer_format(ret, "%s%s", word == argv ? "" : " ", *word);
}

bool launch_prepare(struct launch *launch, char *const *argv, char *const *environment,
                    struct cleanup if_killed, struct error *err)
{
    *launch = (struct launch){.program = argv[0]};
    sigemptyset(&launch->seen);
    sigset_t all, given_mask;
    struct sigaction given_child_action;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &given_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &given_child_action);

    group_monitor_start(&launch->outsider, true, if_killed);
    group_monitor_start(&launch->monitor, false, (struct cleanup){0});
    launch->pid = fork_with_channel(&launch->channel);
    if (launch->pid == 0) {
        sigaction(SIGCHLD, &given_child_action, NULL);
        sigprocmask(SIG_SETMASK, &given_mask, NULL);
        bool go;
        if (channel_receive(launch->channel, &go, sizeof go)) {
            execvpe(argv[0], argv, environment);
            channel_send(launch->channel, &(int){errno}, sizeof(int));
        }
        _exit(EXIT_NOT_FOUND);
    }
    if (launch->pid < 0) {
        error_set_os(err, "cannot start %s", argv[0]);
        launch_finish(launch);
        return false;
    }
    return true;
}

bool launch_release(struct launch *launch, struct error *err)
{
    int exec_errno;
    bool has_failed = channel_send(launch->channel, &(bool){true}, sizeof(bool)) &&
                      channel_receive(launch->channel, &exec_errno, sizeof exec_errno);
    close_descriptor(&launch->channel);
    if (!has_failed)
        return true;
    launch_wait(launch);
    launch->exit_status = exec_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    return fail(err, ERR_OS, "%s: %s", launch->program,
                exec_errno == ENOENT ? "command not found" : strerror(exec_errno));
}

void launch_wait(struct launch *launch)
{
    sigset_t all;
    sigfillset(&all);
    int status = 0;
    while (waitpid(launch->pid, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) > 0)
            launch_pass_on(launch, &info);
        launch_note_stop(launch);
        launch_follow_stop(launch, 0);
    }
    launch_note_end(launch, status);
}

// A child's news, a failed write of ours, our own limit on CPU time, or the monitor waking us.
static bool is_about_us(const struct launch *launch, const siginfo_t *info)
{
    if (info->si_code > 0)
        return info->si_signo == SIGCHLD || info->si_signo == SIGXCPU;
    return info->si_pid == getpid() || info->si_pid == launch->monitor.pid;
}

static bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

// `timeout` signals us and then the group. What the monitor saw was the second of the two, whose
// copy now waits here, and they count as one, as they would for a process that had not run yet.
static void merge_pending_copy(const struct launch *launch, int number)
{
    if (number < SIGRTMIN && number != SIGCHLD && number != SIGCONT && !is_stop_signal(number) &&
        signal_take(number, 0, NULL))
        group_monitor_saw(&launch->monitor, number);
}

static bool command_has_signal(struct launch *launch, const siginfo_t *info)
{
    if (info->si_code < 0) // as from sigqueue, which cannot address a group
        return false;
    bool was_sent_to_both =
        group_monitor_saw(&launch->monitor, info->si_signo) && getpgid(launch->pid) == getpgrp();
    if (info->si_code == SI_KERNEL)
        return was_sent_to_both;
    if (was_sent_to_both)
        merge_pending_copy(launch, info->si_signo);
    // `pkill -f` reaches the monitors without the command, so it is passed on when it is repeated.
    bool is_repeated = sigismember(&launch->seen, info->si_signo) == 1;
    sigaddset(&launch->seen, info->si_signo);
    bool is_request_to_end = info->si_signo == SIGINT || info->si_signo == SIGTERM;
    return was_sent_to_both && !(is_repeated && is_request_to_end &&
                                 group_monitor_saw(&launch->outsider, info->si_signo));
}

// Of a stop signal and SIGCONT, the later cancels the earlier, in the monitor too. So the group may
// have got either while we were passing on the other, and the later must still come last.
static bool must_pass_on(struct launch *launch, const siginfo_t *info)
{
    int number = info->si_signo;
    bool is_missing = !command_has_signal(launch, info);
    if (number != SIGCONT) {
        launch->has_passed_stop |= is_missing && is_stop_signal(number);
        return is_missing;
    }
    if (signal_is_pending(SIGTSTP) || signal_is_pending(SIGTTIN) || signal_is_pending(SIGTTOU))
        return false;
    is_missing |= launch->has_passed_stop;
    launch->has_passed_stop = false;
    return is_missing;
}

void launch_pass_on(struct launch *launch, const siginfo_t *info)
{
    if (is_about_us(launch, info) || !must_pass_on(launch, info))
        return;
    // The kernel lets a queued signal keep its value and its sender.
    if (info->si_code < 0 && syscall(SYS_rt_sigqueueinfo, launch->pid, info->si_signo, info) == 0)
        return;
    kill(launch->pid, info->si_signo);
}

void launch_note_stop(struct launch *launch)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)launch->pid, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid)
        launch->stop_signal = info.si_status;
}

void launch_follow_stop(struct launch *launch, pid_t guard)
{
    // A SIGCONT that waits here may be about to end this very stop.
    if (!launch->stop_signal || signal_is_pending(SIGCONT))
        return;
    if (!launch->pid || !process_is_stopped(launch->pid)) {
        launch->stop_signal = 0;
        return;
    }
    launch->has_passed_stop = false;
    group_monitor_watch(&launch->monitor, launch->pid, guard);
    stop_by_signal(launch->stop_signal);
    group_monitor_watch(&launch->monitor, 0, 0);
}

void launch_note_end(struct launch *launch, int status)
{
    launch->pid = 0;
    launch->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    launch->exit_status =
        launch->fatal_signal ? EXIT_SIGNAL_BASE + launch->fatal_signal : WEXITSTATUS(status);
}

void launch_finish(struct launch *launch)
{
    // Each ends when its channel closes. The command holds the monitor's until it has called exec.
    close_descriptor(&launch->channel);
    if (launch->pid > 0)
        waitpid(launch->pid, NULL, 0);
    launch->pid = 0;
    group_monitor_end(&launch->monitor);
    group_monitor_end(&launch->outsider);
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH};
    sigset_t released;
    sigemptyset(&released);
    for (size_t i = 0; i < COUNT_OF(job_control); i++)
        sigaddset(&released, job_control[i]);
    // Those that still wait were the command's, and must not stop us now.
    while (sigtimedwait(&released, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_UNBLOCK, &released, NULL);
}
