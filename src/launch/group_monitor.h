// A signal does not tell whether it was sent to us or to our whole process group, where the command
// has it already. So a process in the group does nothing but say whether it got one too. It also
// stays awake while we are stopped along with the command.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_monitor {
    pid_t pid; // 0 or less if there is none
    int channel;
};

// What a monitor does if we are killed. It has our memory as of its start, and no descriptors.
struct cleanup {
    void (*run)(void *context); // or NULL
    void *context;
};

// Forks. All signals must be blocked. One that `is_outside` gets a process group of its own.
void group_monitor_start(struct group_monitor *monitor, bool is_outside, struct cleanup cleanup);
void group_monitor_end(struct group_monitor *monitor);

// Whether it has got the signal too. Each that it got counts once.
bool group_monitor_saw(const struct group_monitor *monitor, int number);

// Until the next call, it sends SIGCONT to us, and to `guard` unless that is 0, whenever `command`
// is not stopped. A `command` of 0 only ends that.
void group_monitor_watch(const struct group_monitor *monitor, pid_t command, pid_t guard);
