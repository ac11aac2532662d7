#include "record/kernel_settings.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_file.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

long kernel_setting(const char *name, long fallback)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    CLEANUP(buffer_free) struct buffer text = {0};
    struct error ignored;
    return read_file(path, 64, &text, &ignored) ? strtol(buffer_text(&text), NULL, 10) : fallback;
}

// loadavg = three averages, then RUNNING/ALL threads, which count the one that asks
bool has_spare_cpu(void)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct error ignored;
    const char *slash =
        read_file("/proc/loadavg", 256, &text, &ignored) ? strchr(buffer_text(&text), '/') : NULL;
    const char *running =
        slash ? memrchr(text.items, ' ', (size_t)(slash - (const char *)text.items)) : NULL;
    return !running || strtol(running, NULL, 10) <= sysconf(_SC_NPROCESSORS_ONLN);
}

void describe_machine(struct event_log *log)
{
    struct utsname machine;
    log->architecture = architecture_of_host();
    if (uname(&machine) == 0) {
        log->host = pool_text(&log->strings, machine.nodename);
        log->kernel_release = pool_text(&log->strings, machine.release);
    }
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    log->wall_minus_clock_ns =
        (uint64_t)wall.tv_sec * NS_PER_SECOND + (uint64_t)wall.tv_nsec - monotonic_now_ns();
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
    struct error ignored;
    size_t offset;
    if (read_file("/sys/kernel/notes", 1 << 16, &notes, &ignored))
        change.mapping.build_id =
            build_id_in_notes(cursor_over(notes.items, notes.count, false), 4, &offset);
    return change;
}
