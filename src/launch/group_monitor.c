#include "launch/group_monitor.h"

#include "os/channel.h"
#include "os/descriptors.h"
#include "os/signals.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

// A sender that goes through the processes one by one may reach the monitor after us.
enum { LATE_SIGNAL_NS = 20000000, LOOK_MS = 10, DISMISSED = -1 };

struct request {
    int signal; // to be asked about; 0 to watch; DISMISSED
    pid_t command, guard;
};

static bool has_message(int channel)
{
    return poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, LOOK_MS) > 0;
}

// A needless SIGCONT would cancel a stop signal that is on its way.
static void wake(pid_t pid)
{
    if (pid && process_is_stopped(pid))
        kill(pid, SIGCONT);
}

static void watch(int channel, const struct request *request, pid_t parent)
{
    while (request->command && !has_message(channel)) {
        if (process_is_stopped(request->command))
            continue;
        wake(parent);
        wake(request->guard);
    }
}

// These cancel one another, so our parent may never ask about its copies.
static void forget_job_control(void)
{
    signal_take(SIGCONT, 0, NULL);
    signal_take(SIGTSTP, 0, NULL);
    signal_take(SIGTTIN, 0, NULL);
    signal_take(SIGTTOU, 0, NULL);
}

// Returns if the parent has died.
static void run_monitor(int channel, pid_t parent)
{
    prctl(PR_SET_NAME, "signal-monitor");
    close_all_but(channel);
    for (struct request request; channel_receive(channel, &request, sizeof request);) {
        if (request.signal == DISMISSED)
            _exit(0);
        if (!request.signal) {
            if (request.command)
                forget_job_control();
            channel_send(channel, &(bool){true}, sizeof(bool));
            watch(channel, &request, parent);
            continue;
        }
        // Real-time signals are queued, and may come by the thousand.
        long patience_ns = request.signal < SIGRTMIN ? LATE_SIGNAL_NS : 0;
        siginfo_t info;
        bool saw = signal_take(request.signal, patience_ns, &info) && info.si_pid != parent;
        channel_send(channel, &saw, sizeof saw);
    }
}

void group_monitor_start(struct group_monitor *monitor, bool is_outside, struct cleanup cleanup)
{
    pid_t parent = getpid();
    monitor->pid = fork_with_channel(&monitor->channel);
    if (monitor->pid > 0 && is_outside)
        setpgid(monitor->pid, monitor->pid);
    if (monitor->pid != 0)
        return;
    run_monitor(monitor->channel, parent);
    if (cleanup.run)
        cleanup.run(cleanup.context);
    _exit(0);
}

void group_monitor_end(struct group_monitor *monitor)
{
    if (monitor->pid <= 0)
        return;
    channel_send(monitor->channel, &(struct request){.signal = DISMISSED}, sizeof(struct request));
    close_descriptor(&monitor->channel);
    // It ends with its channel, if it is awake. A tracer may have taken its status already.
    if (waitpid(monitor->pid, NULL, WNOHANG) == 0 && kill(monitor->pid, SIGCONT) == 0)
        waitpid(monitor->pid, NULL, 0);
    monitor->pid = 0;
}

static bool ask(const struct group_monitor *monitor, struct request request)
{
    if (monitor->pid <= 0 || !channel_send(monitor->channel, &request, sizeof request))
        return false;
    // The whole group may have been stopped, and we alone continued.
    while (!has_message(monitor->channel))
        wake(monitor->pid);
    bool answer;
    return channel_receive(monitor->channel, &answer, sizeof answer) && answer;
}

bool group_monitor_saw(const struct group_monitor *monitor, int number)
{
    return ask(monitor, (struct request){.signal = number});
}

void group_monitor_watch(const struct group_monitor *monitor, pid_t command, pid_t guard)
{
    // The answer is awaited, or it might forget the very SIGCONT that ends our stop.
    ask(monitor, (struct request){.command = command, .guard = guard});
}
