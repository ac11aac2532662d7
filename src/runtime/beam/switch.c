#include "preload/preload.h"

#include <sys/mman.h>

#define MARK "JITSIGHT_ERLANG" // the emulator's -JPperf is ours

// The switch makes Erlang need such memory, which systemd's MemoryDenyWriteExecute forbids.
static bool may_write_and_execute(void)
{
    void *page =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return page != MAP_FAILED && munmap(page, 1) == 0;
}

// The emulator's own command line is where all of erl's sources of flags have come together.
static bool wants_switch(const char *path, char *const *arguments)
{
    if (!starts_with(base_name(path), "beam.") || !arguments || !arguments[0])
        return false;
    for (; *arguments; arguments++)
        if (starts_with(*arguments, "-JPperf"))
            return false;
    // Only an emulator that parses the flag has this message; any other would refuse to start.
    if (!file_holds_text(path, "bad +JPperf support flag"))
        leave_note("off-erlang-no-jit", "");
    else if (!may_write_and_execute())
        leave_note("off-erlang-protected", "");
    else
        return !is_recording_over();
    return false;
}

static void start(void)
{
    if (!user_setting(MARK))
        return;
    environment_remove(MARK);
    divert_files("erlang", DIVERT_DUMP | DISCARD_MAP);
}

struct runtime_switch beam_switch = {
    .programs = {"erlexec", "beam.smp"},
    .start = start,
    .wants_option = wants_switch,
    .option = {"-JPperf", "true"}, // a dump, a map and frame pointers
    .option_mark = MARK "=1",
};
