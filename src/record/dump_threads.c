#include "record/dump_threads.h"

#include "os/kernel_settings.h"
#include "os/proc.h"
#include "os/remote_memory.h"
#include "sampler/perf/sampler.h"
#include "sampler/proc_listing.h"
#include "source_map/source_maps.h"
#include "store/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>

// The first thread may have ended before the others.
static bool check_access(uint32_t pid, struct error *err)
{
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_each (tid, &tids) {
        struct proc_stat stat;
        if (!proc_read_stat(pid, *tid, &stat) || stat.state == 'Z')
            continue;
        struct remote_memory *memory = remote_memory_open(*tid);
        if (memory) {
            remote_memory_close(memory);
            return true;
        }
        if (errno != ENOENT && errno != ESRCH)
            return fail(err, ERR_OS,
                        "cannot read the memory of process %" PRIu32
                        ": %s; run as root, or as its user with kernel.yama.ptrace_scope set to 0",
                        pid, strerror(errno));
    }
    return fail(err, ERR_ABSENT, "process %" PRIu32 " has ended, or is the kernel's", pid);
}

bool dump_threads(uint32_t pid, const struct memory_file *file, dumped_thread_vec *ret,
                  struct warnings *warnings, struct error *err)
{
    if (!check_access(pid, err))
        return false;
    CLEANUP(event_log_free) struct event_log log = {0};
    struct sampler_target target = {TARGET_PROCESSES, &pid, 1};
    struct sampler_options options = {.stack_bytes = MAX_STACK_COPY_BYTES};
    struct error refusal = {0};
    struct sampler *running = perf_sampler_open(&target, &options, &log, warnings, &refusal);
    if (!running)
        vec_push(&log.types, (struct event_type){.name = WALL_CLOCK_EVENT,
                                                 .perf_type = PERF_TYPE_SOFTWARE,
                                                 .excludes_kernel = true,
                                                 .has_stacks = true});
    describe_machine(&log);
    if (!log.types.items[0].excludes_kernel)
        vec_push(&log.changes, kernel_mapping());
    struct sampler *sampler = thread_dump_open(pid, running);
    struct recorder recorder;
    bool ok = recorder_start(
        &recorder,
        (struct recorder_options){
            .live = {.log = &log, .warnings = warnings, .source_maps = &source_map_ops},
            .rounds = {.sampler = sampler, .target = &target},
            .target = {.fd = file->fd, .path = file->path}},
        err);
    if (ok) {
        thread_dump_take(sampler, ret);
        ok = recorder_finish(&recorder, err);
    }
    sampler->ops->destroy(sampler);
    if (!running && vec_find(thread, ret, thread->state == 'R'))
        warn_of(warnings, "the stacks of running threads need perf events: %s", refusal.text);
    return ok && (ret->count || fail(err, ERR_ABSENT, "process %" PRIu32 " has ended", pid));
}
