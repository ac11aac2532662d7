#include "preload/preload.h"

// The runtime reads a copy of the environment and not getenv, so these really are added, while its
// host starts. They are taken out of every child's environment. 2 asks for the dump alone.
static char dotnet_dump[] = "DOTNET_PerfMapEnabled=2";
static char dotnet_stubs[] = "DOTNET_PerfMapStubGranularity=2";
static bool has_added_dump, has_added_stubs;

static const char *answer_host(const void *asker, const char *value)
{
    (void)value;
    if (user_setting("DOTNET_PerfMapEnabled") || user_setting("COMPlus_PerfMapEnabled") ||
        !object_holds_text(asker, "hostfxr") || !divert_files("dotnet", DIVERT_DUMP | DIVERT_MAP))
        return NULL;
    environment_add(dotnet_dump);
    has_added_dump = true;
    has_added_stubs = !user_setting("DOTNET_PerfMapStubGranularity");
    if (has_added_stubs)
        environment_add(dotnet_stubs);
    return NULL;
}

static bool has_added(const char *entry)
{
    return (has_added_dump && strcmp(entry, dotnet_dump) == 0) ||
           (has_added_stubs && strcmp(entry, dotnet_stubs) == 0);
}

struct runtime_switch dotnet_switch = {
    .programs = {"dotnet"},
    .questions = {{.variable = "COREHOST_TRACE", .answer = answer_host},
                  {.variable = "DOTNET_HOST_TRACE", .answer = answer_host}},
    .has_added = has_added,
};
