#include "base/parallel.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

// Each thread has tables of its own to be merged, so more of them stop paying.
enum { USUAL_MAX_THREADS = 8, MAX_THREADS = 64 };

size_t parallel_width(void)
{
    const char *setting = getenv("JITSIGHT_THREADS");
    uint64_t asked;
    if (setting && parse_decimal(setting, &asked) && asked)
        return MIN(asked, MAX_THREADS);
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return USUAL_MAX_THREADS;
    return MIN((size_t)CPU_COUNT(&cpus), USUAL_MAX_THREADS);
}

struct runner {
    pthread_t thread;
    void (*work)(void *job);
    void *job;
    bool started;
};

static void *run(void *argument)
{
    struct runner *runner = argument;
    runner->work(runner->job);
    return NULL;
}

void parallel_run(void *jobs, size_t count, size_t job_size, void (*work)(void *job))
{
    AUTO_FREE struct runner *runners = xcalloc(count, sizeof *runners);
    for (size_t i = 0; i < count; i++) {
        runners[i] = (struct runner){.work = work, .job = (char *)jobs + i * job_size};
        runners[i].started = i && pthread_create(&runners[i].thread, NULL, run, &runners[i]) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (runners[i].started)
            pthread_join(runners[i].thread, NULL);
        else
            work(runners[i].job);
    }
}

bool start_thread(pthread_t *ret, void *(*work)(void *argument), void *argument, struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(ret, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return !error || fail_os(err, "cannot start a thread");
}
