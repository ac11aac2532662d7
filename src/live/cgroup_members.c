#include "live/cgroup_members.h"

#include "live/process_table.h"
#include "os/cgroup.h"
#include "os/proc.h"
#include "sampler/proc_listing.h"

enum { CHECK_SECONDS = 5 };

// The process whose past the event builds on, or 0. One that is ending runs on in the kernel.
static uint32_t needed_pid(const struct sampler_event *event)
{
    if (event->kind == EVENT_SAMPLE)
        return event->raw.sample.mode == MODE_USER ? event->raw.sample.pid : 0;
    if (event->kind != EVENT_CHANGE || event->change.change == SPACE_EXEC ||
        event->change.change == SPACE_EXIT)
        return 0;
    return event->change.change == SPACE_FORK ? event->change.parent.pid : event->change.pid;
}

static bool is_member(const struct cgroup *cgroup, uint32_t pid)
{
    AUTO_VEC u32_vec pids = {0};
    cgroup_list_pids(cgroup, &pids);
    return vec_find(member, &pids, *member == pid) != NULL;
}

void cgroup_members_admit(const struct cgroup_members *members, struct live *live,
                          const struct sampler_event *event)
{
    uint32_t pid = needed_pid(event);
    struct proc_stat stat;
    if (!pid || process_table_has_process(live_processes(live), pid) ||
        !proc_read_stat(pid, pid, &stat) || !is_member(members->cgroup, pid))
        return;
    struct event_log *log = live_log(live);
    // An earlier process may have had the pid.
    vec_push(&log->changes, (struct space_event){SPACE_EXEC, pid, pid,
                                                 .name = pool_text(&log->strings, stat.name)});
    proc_list_processes(&(struct sampler_target){TARGET_PROCESSES, &pid, 1}, log);
    vec_each (change, &log->changes) {
        change->time_ns =
            event->kind == EVENT_SAMPLE ? event->raw.sample.time_ns : event->change.time_ns;
        live_take_change(live, change);
    }
    vec_free(&log->changes);
}

// A process that is missed for the first time may have ended, with its last events still to come.
void cgroup_members_check(struct cgroup_members *members, struct live *live, uint64_t time_ns)
{
    if (time_ns < members->next_check_ns)
        return;
    members->next_check_ns = monotonic_now_ns() + CHECK_SECONDS * NS_PER_SECOND;
    AUTO_VEC u32_vec pids = {0};
    cgroup_list_pids(members->cgroup, &pids);
    CLEANUP(id_map_free) struct id_map found = {0};
    vec_each (pid, &pids)
        id_map_number(&found, *pid);
    struct id_map missed = {0};
    AUTO_VEC change_vec exits = {0};
    const struct process_table *table = live_processes(live);
    vec_each (thread, &table->process_of_tid.entries) {
        uint32_t tid = (uint32_t)thread->key, pid = process_table_pid_of_thread(table, tid);
        if (pid == NO_ID || id_map_get(&found, pid) != NO_ID)
            continue;
        if (id_map_get(&members->missed, pid) == NO_ID)
            id_map_number(&missed, pid);
        else
            vec_push(&exits, (struct space_event){SPACE_EXIT, pid, tid, time_ns});
    }
    vec_each (change, &exits)
        live_take_change(live, change);
    id_map_free(&members->missed);
    members->missed = missed;
}

void cgroup_members_free(struct cgroup_members *members)
{
    id_map_free(&members->missed);
}
