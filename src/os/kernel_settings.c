#include "os/kernel_settings.h"

#include "base/file.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

long kernel_setting(const char *name, long fallback)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    CLEANUP(buffer_free) struct buffer text = {0};
    return read_file(path, 64, &text, NULL) ? strtol(buffer_text(&text), NULL, 10) : fallback;
}

// loadavg = three averages, then RUNNING/ALL threads, which count the one that asks
bool has_spare_cpu(void)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *slash =
        read_file("/proc/loadavg", 256, &text, NULL) ? strchr(buffer_text(&text), '/') : NULL;
    const char *running =
        slash ? memrchr(text.items, ' ', (size_t)(slash - (const char *)text.items)) : NULL;
    static _Thread_local long cpus;
    cpus = cpus ? cpus : sysconf(_SC_NPROCESSORS_ONLN);
    return !running || strtol(running, NULL, 10) <= cpus;
}

void describe_machine(struct event_log *log)
{
    struct utsname machine;
    log->architecture = architecture_of_host();
    if (uname(&machine) == 0) {
        log->host = pool_text(&log->strings, machine.nodename);
        log->kernel_release = pool_text(&log->strings, machine.release);
    }
    log->began_ns = monotonic_now_ns();
    log->wall_minus_clock_ns = clock_now_ns(CLOCK_REALTIME) - log->began_ns;
}
