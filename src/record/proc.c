#include "record/proc.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>

// The last number on the line that starts with `label`.
static bool last_number(const char *text, const char *label, uint32_t *ret)
{
    const char *line = strstr(text, label);
    if (!line)
        return false;
    line += strlen(label);
    const char *last = memrchr(line, '\t', strcspn(line, "\n"));
    if (last)
        *ret = (uint32_t)strtoul(last, NULL, 10);
    return last != NULL;
}

bool proc_read_status(uint32_t pid, struct proc_status *ret)
{
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/status", pid);
    CLEANUP(buffer_free) struct buffer text = {0};
    struct error ignored;
    uint32_t owner;
    if (!read_file(path, 1 << 20, &text, &ignored) ||
        !last_number(buffer_text(&text), "\nUid:", &owner))
        return false;
    *ret = (struct proc_status){.owner = owner, .inner_pid = pid};
    last_number(buffer_text(&text), "\nNSpid:", &ret->inner_pid);
    return true;
}

int proc_open_folder(uint32_t pid, const char *path)
{
    AUTO_FREE char *within = xasprintf("/proc/%" PRIu32 "/root%s", pid, path);
    // A link there would be followed from our root, not from the process's.
    return open(within, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}
