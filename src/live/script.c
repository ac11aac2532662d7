#include "live/script.h"

#include "base/text.h"
#include "os/proc.h"
#include "runtime/command_line.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

// Extended globs are slow on long text.
enum { MAX_WORDS = 256, MAX_WORD_BYTES = 1024 };

// Nothing tells which program a process had that ran before the recording.
static bool still_runs_program(const struct process *process)
{
    if (!process_program(process))
        return true;
    AUTO_FREE char *link = xasprintf("/proc/%" PRIu32 "/exe", process_pid(process));
    char path[PATH_MAX] = "";
    return readlink(link, path, sizeof path - 1) > 0 &&
           text_equal(path_basename(path),
                      path_basename(module_identity(process_program(process))->path));
}

char *read_script(const struct process *process)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    if (!proc_read(process_pid(process), "cmdline", &line) || !still_runs_program(process))
        return NULL;
    buffer_text(&line);
    char *words[MAX_WORDS + 1] = {0}, *word = (char *)line.items, *end = word + line.count;
    for (size_t i = 0; i < MAX_WORDS && word < end && strlen(word) < MAX_WORD_BYTES; i++) {
        words[i] = word;
        word += strlen(word) + 1;
    }
    const char *script = *words ? script_of_command(words) : NULL;
    return script ? xstrdup(script) : NULL;
}
