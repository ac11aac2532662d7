// The JVM, .NET and Mono.
#include "preload/preload.h"

#include <unistd.h>

const char *answer_jvm(const void *asker, const char *value)
{
    if ((value && strstr(value, AGENT_LIBRARY)) || any_argument_holds(AGENT_LIBRARY))
        return NULL;
    char agent[PATH_MAX], options[2 * PATH_MAX];
    snprintf(agent, sizeof agent, "%.*s" AGENT_LIBRARY,
             (int)(base_name(process.library) - process.library), process.library);
    if (access(agent, R_OK) != 0) { // The JVM would refuse to start.
        leave_note(NOTE_JVM_NO_AGENT, "");
        return NULL;
    }
    const char *folder = make_folder("jvm");
    if (!folder)
        return NULL;
    bool knows_flags = object_holds_text(asker, "PreserveFramePointer"); // HotSpot from 8u60
    snprintf(options, sizeof options, "-agentpath:%s=dir=%s%s", agent, folder,
             knows_flags ? " -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions"
                           " -XX:+DebugNonSafepoints"
                         : "");
    return join_options(options, ' ', value);
}

// The runtime reads a copy of the environment and not getenv, so these really are added, while its
// host starts. They are taken out of every child's environment. 2 asks for the dump alone.
static char dotnet_dump[] = "DOTNET_PerfMapEnabled=2";
static char dotnet_stubs[] = "DOTNET_PerfMapStubGranularity=2";
static bool has_added_dump, has_added_stubs;

const char *answer_dotnet_host(const void *asker, const char *value)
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

bool is_dotnet_switch_of_ours(const char *entry)
{
    return (has_added_dump && strcmp(entry, dotnet_dump) == 0) ||
           (has_added_stubs && strcmp(entry, dotnet_stubs) == 0);
}

const char *answer_mono_options(const void *asker, const char *value)
{
    if ((value && strstr(value, "--jitmap")) || any_argument_holds("--jitmap") ||
        !object_holds_text(asker, "--jitmap") || !divert_files("mono", DIVERT_MAP))
        return NULL;
    return join_options("--jitmap", ' ', value);
}

const char *answer_mono_debug(const void *asker, const char *value)
{
    const void *runtime = symbol_near(asker, "mono_main");
    return object_holds_text(runtime, "disable_omit_fp")
               ? join_options("disable_omit_fp", ',', value)
               : NULL;
}
