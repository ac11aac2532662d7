#include "record/proc_listing.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/file_search.h"
#include "format/companion.h"
#include "record/scratch_folder.h"
#include "space/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct lister {
    struct event_log *log;
    struct file_search search;
    struct id_map known_files; // to an index into `build_ids`
    VEC(struct build_id) build_ids;
};

bool proc_read(uint32_t pid, const char *name, struct buffer *ret)
{
    enum { MAX_BYTES = 256 << 20 };
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/%s", pid, name);
    struct error ignored;
    ret->count = 0;
    return read_file(path, MAX_BYTES, ret, &ignored);
}

// stat = pid " (" name ") " state numbers; the name may hold anything
bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *ret)
{
    enum { FIRST_NUMBER = 4, THREAD_COUNT = 20, START_TIME = 22 };
    AUTO_FREE char *name = xasprintf("task/%" PRIu32 "/stat", tid);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!proc_read(pid, name, &text))
        return false;
    const char *open = strchr(buffer_text(&text), '('), *close = strrchr(buffer_text(&text), ')');
    if (!open || !close || close < open || strlen(close) < 3)
        return false;
    *ret = (struct proc_stat){.state = close[2]};
    snprintf(ret->name, sizeof ret->name, "%.*s", (int)(close - open - 1), open + 1);
    char *at = (char *)close + 3;
    for (int field = FIRST_NUMBER; field <= START_TIME; field++) {
        uint64_t number = strtoull(at, &at, 10);
        if (field == THREAD_COUNT)
            ret->thread_count = number;
        if (field == START_TIME)
            ret->start_ticks = number;
    }
    return true;
}

static uint64_t now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t proc_birth_wall_ns(uint32_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return 0;
    return now_on(CLOCK_REALTIME) - now_on(CLOCK_BOOTTIME) +
           stat.start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void add_number(int folder_fd, const char *entry, void *numbers)
{
    (void)folder_fd;
    uint64_t number;
    if (parse_decimal(entry, &number))
        vec_push((u32_vec *)numbers, (uint32_t)number);
}

void proc_list_threads(uint32_t pid, u32_vec *ret)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/task", pid);
    for_each_entry(AT_FDCWD, path, add_number, ret);
}

// line = start "-" end " " "rwxp" " " offset " " device " " inode blanks [path]
static bool parse_executable_mapping(char *at, struct mapping_event *ret)
{
    *ret = (struct mapping_event){.start = strtoull(at, &at, 16), .is_executable = true};
    if (*at != '-')
        return false;
    ret->size = strtoull(at + 1, &at, 16) - ret->start;
    if (strnlen(at, 5) < 5 || at[3] != 'x')
        return false;
    ret->file_offset = strtoull(at + 5, &at, 16);
    ret->inode = strtoull(strchrnul(at + (*at != 0), ' '), &at, 10);
    at += strspn(at, " ");
    ret->path = *at ? at : "//anon";
    return !text_equal(at, "[vsyscall]");
}

struct proc_mappings proc_mappings_read(uint32_t pid)
{
    struct proc_mappings mappings = {0};
    if (!proc_read(pid, "maps", &mappings.text))
        return mappings;
    char *rest = (char *)buffer_text(&mappings.text);
    struct mapping_event mapping;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_executable_mapping(line, &mapping))
            vec_push(&mappings.all, mapping);
    return mappings;
}

void proc_mappings_free(struct proc_mappings *mappings)
{
    vec_free(&mappings->all);
    buffer_free(&mappings->text);
}

static struct build_id build_id_of(struct lister *lister, uint32_t pid,
                                   const struct mapping_event *mapping)
{
    if (!mapping->inode || path_is_memory(mapping->path) || companion_classify(mapping->path).kind)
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
    u32_vec tids = {0};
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
    vec_free(&tids);
    if (living)
        list_mappings(lister, pid, living);
}

void proc_list_processes(const struct sampler_target *target, struct event_log *log)
{
    struct lister lister = {.log = log, .search.options.is_live = true};
    hold_budget_init(&lister.search.budget);
    u32_vec pids = {0};
    if (target->kind == TARGET_PROCESSES)
        vec_append(&pids, target->pids, target->pid_count);
    if (target->kind == TARGET_MACHINE) {
        for_each_entry(AT_FDCWD, "/proc", add_number, &pids);
        vec_push(&log->changes, (struct space_event){SPACE_NAME, .name = "swapper"});
    }
    vec_each (pid, &pids)
        list_process(&lister, *pid);
    vec_free(&pids);
    id_map_free(&lister.known_files);
    vec_free(&lister.build_ids);
}
