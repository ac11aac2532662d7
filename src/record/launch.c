#include "record/launch.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    WITNESS_WAIT_NS = 20000000
};

// A closed pipe or a limit on file size must not end us before we have cleaned up.
static void survive_failed_writes(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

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
    survive_failed_writes();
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

static bool send_number(int channel, int number)
{
    return send(channel, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

static bool receive_number(int channel, int *ret)
{
    return TEMP_FAILURE_RETRY(recv(channel, ret, sizeof *ret, 0)) == sizeof *ret;
}

// Like fork, and gives each side its end of a channel to the other.
static pid_t fork_with_channel(int *ret_channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    *ret_channel = ends[pid == 0];
    close_descriptor(&ends[pid != 0]);
    if (pid < 0)
        close_descriptor(ret_channel);
    return pid;
}

// A signal does not tell whether it was sent to us or to our whole process group, where the command
// has it already. So a process in the group does nothing but say whether it got one too.
_Noreturn static void be_witness(int channel)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != channel)
            close(stream);
    for (int number; receive_number(channel, &number);) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        send_number(channel,
                    sigtimedwait(&asked, NULL, &(struct timespec){0, WITNESS_WAIT_NS}) == number);
    }
    _exit(0);
}

static bool command_has_signal(struct launch *launch, const siginfo_t *info)
{
    int witnessed = 0;
    if (launch->witness > 0 && send_number(launch->witness_channel, info->si_signo))
        receive_number(launch->witness_channel, &witnessed);
    bool is_in_our_group = getpgid(launch->pid) == getpgrp();
    if (info->si_code == SI_KERNEL) // from the terminal, which tells only its leader of a hangup
        return is_in_our_group && (witnessed || info->si_signo != SIGHUP);
    // `pkill -f` reaches the witness without the command, so a repeated signal is always passed on.
    bool is_repeated = sigismember(&launch->seen, info->si_signo) == 1;
    sigaddset(&launch->seen, info->si_signo);
    bool is_request_to_end = info->si_signo == SIGINT || info->si_signo == SIGTERM;
    return witnessed && is_in_our_group && !(is_repeated && is_request_to_end);
}

bool launch_prepare(struct launch *launch, char *const *argv, char *const *environment,
                    struct error *err)
{
    static const int held[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    *launch = (struct launch){.program = argv[0], .channel = -1, .witness_channel = -1};
    sigemptyset(&launch->held);
    sigemptyset(&launch->seen);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        sigaddset(&launch->held, held[i]);
    sigset_t given_mask;
    struct sigaction given_child_action;
    sigprocmask(SIG_BLOCK, &launch->held, &given_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &given_child_action);

    launch->witness = fork_with_channel(&launch->witness_channel);
    if (launch->witness == 0)
        be_witness(launch->witness_channel);
    launch->pid = fork_with_channel(&launch->channel);
    if (launch->pid == 0) {
        sigaction(SIGCHLD, &given_child_action, NULL);
        sigprocmask(SIG_SETMASK, &given_mask, NULL);
        int go;
        if (receive_number(launch->channel, &go)) {
            execvpe(argv[0], argv, environment);
            send_number(launch->channel, errno);
        }
        _exit(EXIT_NOT_FOUND);
    }
    if (launch->pid < 0) {
        error_set_os(err, "cannot start %s", argv[0]);
        launch_finish(launch);
        return false;
    }
    survive_failed_writes();
    return true;
}

bool launch_release(struct launch *launch, struct error *err)
{
    int exec_errno;
    bool has_failed =
        send_number(launch->channel, 1) && receive_number(launch->channel, &exec_errno);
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
    int status = 0;
    while (waitpid(launch->pid, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&launch->held, &info) > 0 && info.si_signo != SIGCHLD)
            launch_pass_on(launch, &info);
    }
    launch_note_end(launch, status);
}

void launch_pass_on(struct launch *launch, const siginfo_t *info)
{
    if (!command_has_signal(launch, info))
        kill(launch->pid, info->si_signo);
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
    // Each ends when its channel closes. The command holds the witness's until it has called exec.
    close_descriptor(&launch->channel);
    if (launch->pid > 0)
        waitpid(launch->pid, NULL, 0);
    close_descriptor(&launch->witness_channel);
    if (launch->witness > 0)
        waitpid(launch->witness, NULL, 0);
    launch->pid = launch->witness = 0;
}
