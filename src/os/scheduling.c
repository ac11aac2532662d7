#include "os/scheduling.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WANTED_NICENESS = -10, SHORTEST_TURN_NS = 100000 };

// Among a thousand busy threads, an ordinary one waits longer for its turn than a ring lasts. Root
// may go first; from Linux 6.12 on, any thread may ask for short turns, which then come sooner.
void ask_for_prompt_turns(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER &&
        pthread_setschedparam(pthread_self(), SCHED_FIFO,
                              &(struct sched_param){.sched_priority = 1}) == 0)
        return;
    int niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } request = {.size = sizeof request,
                 .policy = SCHED_OTHER,
                 .niceness = niceness,
                 .runtime_ns = SHORTEST_TURN_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &request, 0);
    if (niceness > WANTED_NICENESS)
        setpriority(PRIO_PROCESS, (id_t)gettid(), WANTED_NICENESS); // where that is allowed
}

bool pin_to_cpu(uint32_t number)
{
    size_t size = CPU_ALLOC_SIZE(number + 1);
    AUTO_FREE cpu_set_t *cpus = xcalloc(1, size);
    CPU_SET_S(number, size, cpus);
    return sched_setaffinity(0, size, cpus) == 0;
}
