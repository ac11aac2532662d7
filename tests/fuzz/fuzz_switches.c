// The preloaded library's reading of a runtime's options. All that would touch a file is left out.
#include "fuzz_switches.h"

#include "preload/preload.h"

#include <unistd.h>

struct process process;
extern struct runtime_switch node_switch, beam_switch;

static void ignore_flags(const char *flags)
{
    (void)flags;
}

void *symbol_near(const void *address, const char *name)
{
    static const bool has_v8_started = false;
    (void)address;
    if (strstr(name, "SetFlagsFromString"))
        return (void *)ignore_flags;
    return (void *)&has_v8_started;
}

bool object_holds_text(const void *address, const char *text)
{
    (void)address, (void)text;
    return true;
}

bool file_holds_text(const char *path, const char *text)
{
    return strstr(path, text) != NULL;
}

const char *make_folder(const char *runtime)
{
    return runtime;
}

bool is_recording_over(void)
{
    return false;
}

bool is_read_from_outside(void)
{
    return false;
}

void leave_note(const char *name, const char *suffix)
{
    (void)name, (void)suffix;
}

bool divert_files(const char *runtime, enum diverted_files files)
{
    (void)runtime, (void)files;
    return true;
}

const char *join_options(const char *ours, char separator, const char *theirs)
{
    (void)separator, (void)theirs;
    return ours;
}

void ask_for_switches(char **words)
{
    char **own_environment = environ;
    process.arguments = environ = words;
    node_switch.questions[0].answer(NULL, NULL);
    beam_switch.wants_option(words[0], words);
    environ = own_environment;
}
