#include "os/proc.h"

#include "base/file.h"
#include "base/text.h"
#include "os/folders.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

bool proc_read(uint32_t pid, const char *name, struct buffer *ret)
{
    enum { MAX_BYTES = 256 << 20 };
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/%s", pid, name);
    ret->count = 0;
    return read_file(path, MAX_BYTES, ret, NULL);
}

int proc_open_folder(uint32_t pid, const char *path)
{
    AUTO_FREE char *root = xasprintf("/proc/%" PRIu32 "/root", pid);
    AUTO_FREE char *names = xstrdup(path + 1);
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    // A link on the way would be followed from our root, not from the process's.
    for (char *rest = names, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int parent = fd;
        fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

// The last number on the line that starts with `label`, or `fallback`.
static uint64_t last_number(const char *text, const char *label, int base, uint64_t fallback)
{
    const char *line = strstr(text, label);
    const char *last = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;
    return last ? strtoull(last, NULL, base) : fallback;
}

// line = label ":" ("\t" value)+; a line end in the name, which comes first, is escaped
bool proc_parse_status(const char *text, struct proc_status *ret)
{
    uint32_t pid = (uint32_t)last_number(text, "\nTgid:", 10, 0);
    uid_t owner = (uid_t)last_number(text, "\nUid:", 10, UINT64_MAX);
    if (!pid || owner == (uid_t)-1)
        return false;
    *ret = (struct proc_status){.owner = owner,
                                .inner_pid = (uint32_t)last_number(text, "\nNStgid:", 10, pid),
                                .inner_tid = (uint32_t)last_number(text, "\nNSpid:", 10, 0),
                                .pid = pid,
                                .parent = (uint32_t)last_number(text, "\nPPid:", 10, 0),
                                .tracer = (uint32_t)last_number(text, "\nTracerPid:", 10, 0),
                                .has_seccomp_filter = last_number(text, "\nSeccomp:", 10, 0) != 0,
                                .pending_signals = last_number(text, "\nSigPnd:", 16, 0),
                                .blocked_signals = last_number(text, "\nSigBlk:", 16, 0),
                                .ignored_signals = last_number(text, "\nSigIgn:", 16, 0),
                                .caught_signals = last_number(text, "\nSigCgt:", 16, 0)};
    return true;
}

bool proc_read_status(uint32_t pid, struct proc_status *ret)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return proc_read(pid, "status", &text) && proc_parse_status(buffer_text(&text), ret);
}

// stat = pid " (" name ") " state numbers; the name may hold anything
bool proc_parse_stat(const char *text, struct proc_stat *ret)
{
    enum { FIRST_NUMBER = 4, THREAD_COUNT = 20, START_TIME = 22, PROCESSOR = 39 };
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || strlen(close) < 3)
        return false;
    *ret = (struct proc_stat){.state = close[2]};
    snprintf(ret->name, sizeof ret->name, "%.*s", (int)(close - open - 1), open + 1);
    char *at = (char *)close + 3;
    for (int field = FIRST_NUMBER; field <= PROCESSOR; field++) {
        uint64_t number = strtoull(at, &at, 10);
        if (field == THREAD_COUNT)
            ret->thread_count = number;
        if (field == START_TIME)
            ret->start_ticks = number;
        if (field == PROCESSOR)
            ret->cpu = (uint32_t)number;
    }
    return true;
}

bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *ret)
{
    AUTO_FREE char *name = xasprintf("task/%" PRIu32 "/stat", tid);
    CLEANUP(buffer_free) struct buffer text = {0};
    return proc_read(pid, name, &text) && proc_parse_stat(buffer_text(&text), ret);
}

uint64_t proc_birth_wall_ns(uint32_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return 0;
    return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME) +
           stat.start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void add_number(int folder_fd, const char *entry, void *numbers)
{
    (void)folder_fd;
    uint64_t number;
    if (parse_decimal(entry, &number))
        vec_push((u32_vec *)numbers, (uint32_t)number);
}

void proc_list_pids(u32_vec *ret)
{
    for_each_entry(AT_FDCWD, "/proc", add_number, ret);
}

void proc_list_threads(uint32_t pid, u32_vec *ret)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/task", pid);
    for_each_entry(AT_FDCWD, path, add_number, ret);
}

void proc_add_descendants(u32_vec *pids)
{
    AUTO_VEC u32_vec all = {0}, parents = {0};
    proc_list_pids(&all);
    vec_each (pid, &all) {
        struct proc_status status;
        bool is_eligible = *pid != (uint32_t)getpid() && !vec_find(known, pids, *known == *pid);
        vec_push(&parents, is_eligible && proc_read_status(*pid, &status) ? status.parent : 0);
    }
    for (size_t next = 0; next < pids->count; next++)
        vec_each (parent, &parents)
            if (*parent == pids->items[next]) {
                vec_push(pids, all.items[parent - parents.items]);
                *parent = 0;
            }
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

void proc_mappings_parse(struct proc_mappings *mappings)
{
    char *rest = (char *)buffer_text(&mappings->text);
    struct mapping_event mapping;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_executable_mapping(line, &mapping))
            vec_push(&mappings->all, mapping);
}

struct proc_mappings proc_mappings_read(uint32_t pid)
{
    struct proc_mappings mappings = {0};
    if (proc_read(pid, "maps", &mappings.text))
        proc_mappings_parse(&mappings);
    return mappings;
}

void proc_mappings_free(struct proc_mappings *mappings)
{
    vec_free(&mappings->all);
    buffer_free(&mappings->text);
}
