#include "trace/snapshot.h"

#include "format/jit/files.h"
#include "os/kernel_settings.h"
#include "os/proc.h"
#include "profile/place.h"
#include "sampler/proc_listing.h"
#include "source_map/source_maps.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef SYS_mmap2
#define MMAP_CALL SYS_mmap2
#else
#define MMAP_CALL SYS_mmap
#endif

void snapshot_open(struct snapshot *snapshot, struct warnings *warnings)
{
    *snapshot = (struct snapshot){0};
    describe_machine(&snapshot->log);
    snapshot->log.has_times = snapshot->log.clocks.is_monotonic = true;
    snapshot->live = live_create(&(struct live_options){
        .log = &snapshot->log, .warnings = warnings, .source_maps = &source_map_ops});
    snapshot->space = live_space(snapshot->live);
}

void snapshot_close(struct snapshot *snapshot)
{
    live_destroy(snapshot->live);
    event_log_free(&snapshot->log);
    vec_free(&snapshot->mappings);
}

static void unmap(struct snapshot *snapshot, pid_t pid, uint64_t start, uint64_t size)
{
    vec_keep_if(known, &snapshot->mappings,
                known->pid != (uint32_t)pid ||
                    known->mapping.start >= add_saturating(start, size) ||
                    known->mapping.start + known->mapping.size <= start);
}

void snapshot_apply(struct snapshot *snapshot, const struct space_event *change)
{
    if (change->change == SPACE_EXEC || change->pid == change->tid)
        unmap(snapshot, (pid_t)change->pid, 0, UINT64_MAX);
    bool is_new_process = change->change == SPACE_FORK && change->pid != change->parent.pid;
    for (size_t i = snapshot->mappings.count; is_new_process && i--;) {
        struct space_event inherited = snapshot->mappings.items[i];
        inherited.pid = change->pid;
        // A child may announce the same files for itself.
        if (snapshot->mappings.items[i].pid == change->parent.pid &&
            !jit_file_classify(inherited.mapping.path).kind)
            vec_push(&snapshot->mappings, inherited);
    }
    live_take_change(snapshot->live, change);
}

static bool is_known(const struct snapshot *snapshot, pid_t pid, const struct mapping_event *listed)
{
    return vec_find(known, &snapshot->mappings,
                    known->pid == (uint32_t)pid && known->mapping.start == listed->start &&
                        known->mapping.size == listed->size &&
                        known->mapping.inode == listed->inode &&
                        known->mapping.file_offset == listed->file_offset) != NULL;
}

// Much cheaper than a listing, which opens each binary for its build id.
static bool knows_all_mappings(const struct snapshot *snapshot, pid_t pid)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read((uint32_t)pid);
    vec_each (mapping, &mappings.all)
        if (!is_known(snapshot, pid, mapping))
            return false;
    return mappings.all.count != 0;
}

size_t snapshot_read_mappings(struct snapshot *snapshot, pid_t pid, uint64_t time_ns)
{
    if (knows_all_mappings(snapshot, pid))
        return 0;
    CLEANUP(event_log_free) struct event_log listing = {0};
    proc_list_processes(&(struct sampler_target){TARGET_PROCESSES, &(uint32_t){(uint32_t)pid}, 1},
                        &listing);
    size_t count = 0;
    vec_each (change, &listing.changes) {
        if (change->change != SPACE_MAPPING || change->pid != (uint32_t)pid ||
            !change->mapping.is_executable || is_known(snapshot, pid, &change->mapping))
            continue;
        change->time_ns = time_ns;
        change->mapping.path = pool_text(&snapshot->log.strings, change->mapping.path);
        unmap(snapshot, pid, change->mapping.start, change->mapping.size);
        vec_push(&snapshot->mappings, *change);
        live_take_change(snapshot->live, change);
        count++;
    }
    return count;
}

size_t snapshot_follow_system_call(struct snapshot *snapshot, pid_t pid,
                                   const struct system_call *call)
{
    uint64_t number = call->number;
    if (number == SYS_munmap)
        unmap(snapshot, pid, call->arguments[0], call->arguments[1]);
    bool sets_protection =
        number == MMAP_CALL || number == SYS_mprotect || number == SYS_pkey_mprotect;
    return sets_protection && call->arguments[2] & PROT_EXEC
               ? snapshot_read_mappings(snapshot, pid, monotonic_now_ns())
               : 0;
}

void snapshot_follow_life(struct snapshot *snapshot, const struct stop *stop)
{
    struct space_event change = {.change = SPACE_EXIT,
                                 .pid = (uint32_t)stop->pid,
                                 .tid = (uint32_t)stop->tid,
                                 .time_ns = monotonic_now_ns()};
    if (stop->kind == STOP_BIRTH) {
        change.change = SPACE_FORK;
        change.parent.pid = change.parent.tid = (uint32_t)stop->parent;
    } else if (stop->kind == STOP_EXEC) {
        struct proc_stat thread = {0};
        proc_read_stat(change.pid, change.tid, &thread);
        change.change = SPACE_EXEC;
        change.name = pool_text(&snapshot->log.strings, thread.name);
    } else if (stop->kind != STOP_DEATH) {
        return;
    }
    snapshot_apply(snapshot, &change);
}

bool snapshot_has_mapping(const struct snapshot *snapshot, pid_t pid, uint64_t address)
{
    return vec_find(known, &snapshot->mappings,
                    known->pid == (uint32_t)pid &&
                        address - known->mapping.start < known->mapping.size) != NULL;
}

struct owner snapshot_owner(const struct snapshot *snapshot, pid_t pid, uint64_t address)
{
    uint64_t now_ns = monotonic_now_ns();
    return space_owner(snapshot->space, space_process(snapshot->space, (uint32_t)pid, now_ns),
                       address, now_ns);
}

struct place snapshot_place(struct snapshot *snapshot, pid_t pid, uint64_t address,
                            bool with_source)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct owner owner = snapshot_owner(snapshot, pid, address);
    struct place place = place_of_owner(snapshot->space, &owner, address, with_source, &arena);
    place_pool_strings(&place, &snapshot->log.strings);
    return place;
}
