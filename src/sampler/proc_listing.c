#include "sampler/proc_listing.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/file_search.h"
#include "format/jit/files.h"
#include "os/cgroup.h"
#include "os/proc.h"
#include "space/space.h"

#include <stdio.h>

struct lister {
    struct event_log *log;
    struct file_search search;
    struct id_map known_files; // to an index into `build_ids`
    VEC(struct build_id) build_ids;
};

static struct build_id build_id_of(struct lister *lister, uint32_t pid,
                                   const struct mapping_event *mapping)
{
    if (!mapping->inode || path_is_memory(mapping->path) || jit_file_classify(mapping->path).kind)
        return (struct build_id){0};
    uint32_t *known =
        id_map_slot(&lister->known_files, hash_pair((uintptr_t)mapping->path, mapping->inode));
    if (*known == NO_ID) {
        struct module_identity identity = {.path = mapping->path, .inode = mapping->inode};
        struct elf_file *elf = find_mapped_binary(&lister->search, &identity, pid, mapping->start,
                                                  mapping->start + mapping->size);
        if (!elf)
            return (struct build_id){0};
        *known = (uint32_t)lister->build_ids.count;
        vec_push(&lister->build_ids, elf->build_id);
        elf_file_close(elf);
    }
    return lister->build_ids.items[*known];
}

struct build_id proc_mapping_build_id(uint32_t pid, const struct mapping_event *mapping)
{
    struct lister lister = {.search.options.is_live = true};
    hold_budget_init(&lister.search.budget);
    struct build_id build_id = build_id_of(&lister, pid, mapping);
    id_map_free(&lister.known_files);
    vec_free(&lister.build_ids);
    return build_id;
}

// `tid` is a living thread: once the first has ended, only the others show the memory.
static void list_mappings(struct lister *lister, uint32_t pid, uint32_t tid)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(tid);
    vec_each (mapping, &mappings.all) {
        mapping->path = pool_text(&lister->log->strings, mapping->path);
        mapping->build_id = build_id_of(lister, tid, mapping);
        vec_push(&lister->log->changes,
                 (struct space_event){SPACE_MAPPING, pid, pid, .mapping = *mapping});
    }
}

static void list_process(struct lister *lister, uint32_t pid)
{
    struct event_log *log = lister->log;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    uint32_t living = 0;
    vec_each (tid, &tids) {
        struct proc_stat stat;
        if (!proc_read_stat(pid, *tid, &stat))
            continue;
        if (!living && stat.state != 'Z')
            living = *tid;
        if (*tid != pid)
            vec_push(&log->changes,
                     (struct space_event){SPACE_FORK, pid, *tid, .parent = {pid, pid}});
        vec_push(&log->changes, (struct space_event){SPACE_NAME, pid, *tid,
                                                     .name = pool_text(&log->strings, stat.name)});
    }
    if (living)
        list_mappings(lister, pid, living);
}

void proc_list_processes(const struct sampler_target *target, struct event_log *log)
{
    struct lister lister = {.log = log, .search.options.is_live = true};
    hold_budget_init(&lister.search.budget);
    AUTO_VEC u32_vec pids = {0};
    if (target->kind == TARGET_PROCESSES)
        vec_append(&pids, target->pids, target->pid_count);
    if (target->cgroup) {
        cgroup_list_pids(target->cgroup, &pids);
    } else if (target->kind == TARGET_MACHINE) {
        proc_list_pids(&pids);
        vec_push(&log->changes, (struct space_event){SPACE_NAME, .name = "swapper"});
    }
    vec_each (pid, &pids)
        list_process(&lister, *pid);
    id_map_free(&lister.known_files);
    vec_free(&lister.build_ids);
}

// 0 if it is hidden. It comes early in the list, which is slow to read to its end.
static uint64_t kernel_text_address(void)
{
    enum { MAX_LINES = 5000 };
    FILE *list = fopen("/proc/kallsyms", "re");
    if (!list)
        return 0;
    uint64_t address = 0;
    char line[1024];
    for (int i = 0; !address && i < MAX_LINES && fgets(line, sizeof line, list); i++)
        if (ends_with(line, " _text\n"))
            address = strtoull(line, NULL, 16);
    fclose(list);
    return address;
}

struct space_event kernel_mapping(void)
{
    uint64_t start = kernel_text_address();
    struct space_event change = {.change = SPACE_MAPPING,
                                 .pid = KERNEL_PID,
                                 .mapping = {.start = start,
                                             .size = UINT64_MAX - start,
                                             .file_offset = start,
                                             .path = "[kernel.kallsyms]_text",
                                             .is_executable = true}};
    CLEANUP(buffer_free) struct buffer notes = {0};
    size_t offset;
    if (read_file("/sys/kernel/notes", 1 << 16, &notes, NULL))
        change.mapping.build_id =
            build_id_in_notes(cursor_over(notes.items, notes.count, false), 4, &offset);
    return change;
}
