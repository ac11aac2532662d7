#include "self/recording.h"

#include "base/text.h"
#include "os/kernel_settings.h"
#include "os/proc.h"
#include "sampler/out_of_memory.h"
#include "sampler/perf/access.h"
#include "sampler/perf/sampler.h"
#include "sampler/proc_listing.h"
#include "sampler/timer/self.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool open_sampler(struct self_recording *self, struct error *err)
{
    int refusal = self->method == JITSIGHT_SAMPLER_AUTO ? perf_access_error() : 0;
    bool uses_timer = refusal || self->method == JITSIGHT_SAMPLER_TIMER;
    self->method = uses_timer ? JITSIGHT_SAMPLER_TIMER : JITSIGHT_SAMPLER_PERF;
    self->sampler =
        uses_timer
            ? self_timer_open(&self->options, refusal, &self->log, self->warnings, err)
            : perf_sampler_open(&self->target, &self->options, &self->log, self->warnings, err);
    return self->sampler != NULL;
}

static bool is_programs_thread(struct self_recording *self, uint32_t pid, uint32_t tid)
{
    if (pid != self->pid)
        return false;
    uint32_t *is_ours = id_map_slot(&self->is_ours, tid);
    struct proc_stat stat;
    if (*is_ours == NO_ID)
        *is_ours = proc_read_stat(pid, tid, &stat) && text_equal(stat.name, RECORDING_THREAD_NAME);
    return !*is_ours;
}

// Child processes and the threads that do the recording are left out.
static bool is_wanted(void *context, const struct sampler_event *event)
{
    struct self_recording *self = context;
    if (event->kind == EVENT_SAMPLE)
        return is_programs_thread(self, event->raw.sample.pid, event->raw.sample.tid);
    if (event->kind == EVENT_THREAD_TIME)
        return is_programs_thread(self, event->thread_time.pid, event->thread_time.tid);
    return event->kind != EVENT_CHANGE || event->change.pid == self->pid;
}

// Nobody takes the events any more then.
static void stop_if_out_of_memory(void *context)
{
    struct sampler *sampler = ((struct self_recording *)context)->sampler;
    if (!has_run_out_of_memory())
        return;
    sampler->ops->stop(sampler);
    out_of_memory();
}

static bool start_recorder(struct self_recording *self, struct error *err)
{
    struct event_log *log = &self->log;
    log->command = pool_text(&log->strings, program_invocation_name);
    describe_machine(log);
    if (self->method == JITSIGHT_SAMPLER_PERF && !log->types.items[0].excludes_kernel)
        vec_push(&log->changes, kernel_mapping());
    struct feed_filter filter = {
        .begin_round = stop_if_out_of_memory, .wants = is_wanted, .context = self};
    struct recorder_options parts = {
        .live = {.log = log, .warnings = self->warnings},
        .rounds = {.sampler = self->sampler, .target = &self->target, .filter = filter},
        .target = {.fd = self->file.fd, .path = self->path}};
    return recorder_start(&self->recorder, parts, err);
}

// The command's own message for this names one of its flags.
static bool check_folder(const char *path, struct error *err)
{
    AUTO_FREE char *folder = path_directory(path);
    return eaccess(folder, W_OK | X_OK) == 0 || fail_os(err, "%s: cannot write", path);
}

bool self_recording_start(struct self_recording *self, const char *path, struct error *err)
{
    prctl(PR_SET_NAME, RECORDING_THREAD_NAME);
    if (!check_folder(path, err) || !recording_file_create(&self->file, path, err))
        return false;
    self->path = xstrdup(path);
    self->pid = (uint32_t)getpid();
    self->target = (struct sampler_target){TARGET_PROCESSES, &self->pid, 1};
    if (open_sampler(self, err) && start_recorder(self, err) &&
        recording_file_take_name(&self->file, err))
        return true;
    struct error lesser;
    self_recording_finish(self, &lesser);
    return false;
}

bool self_recording_finish(struct self_recording *self, struct error *err)
{
    bool ok = self->recorder.rounds && recorder_finish(&self->recorder, err);
    if (self->sampler)
        self->sampler->ops->destroy(self->sampler);
    id_map_free(&self->is_ours);
    event_log_free(&self->log);
    recording_file_close(&self->file);
    free(self->path);
    return ok;
}
