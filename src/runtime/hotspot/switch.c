// A JVM that is read from outside gets only one flag, which is set in its memory: an option would
// make it print a line. Any other JVM gets the agent.
#include "agent/versions.h"
#include "agent/vm_structs.h"
#include "hooks/launch.h"
#include "preload/preload.h"

#include <unistd.h>

// It has not read its options yet, so the user's own setting still wins.
static bool prepare_for_reader(const void *asker)
{
    struct lookup lookup = lookup_open(asker);
    const int *version = field_address(&lookup, "Abstract_VM_Version", "_vm_major_version");
    bool *has_all_lines = find_flag(lookup, "DebugNonSafepoints");
    bool is_known = has_all_lines && version && *version <= NEWEST_HOTSPOT;
    if (is_known)
        *has_all_lines = true;
    lookup_close(&lookup);
    return is_known && sizeof(void *) == 8;
}

// A JVM that writes a class archive refuses to run with an agent.
static bool writes_archive(const char *tool_options)
{
    static const char *const options[] = {ARCHIVE_OPTIONS};
    const char *const settings[] = {tool_options, user_setting("JDK_JAVA_OPTIONS"),
                                    user_setting("_JAVA_OPTIONS")};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        for (size_t j = 0; j < COUNT_OF(settings); j++)
            if (settings[j] && strstr(settings[j], options[i]))
                return true;
        if (any_argument_holds(options[i]))
            return true;
    }
    return false;
}

static const char *options_for_names(const void *asker, const char *value)
{
    if (prepare_for_reader(asker) && is_read_from_outside())
        return NULL;
    if (writes_archive(value)) {
        leave_note("off-jvm-archive", "");
        return NULL;
    }
    if ((value && strstr(value, AGENT_LIBRARY)) || any_argument_holds(AGENT_LIBRARY))
        return NULL;
    char agent[PATH_MAX], options[2 * PATH_MAX];
    snprintf(agent, sizeof agent, "%.*s" AGENT_LIBRARY,
             (int)(base_name(process.library) - process.library), process.library);
    if (access(agent, R_OK) != 0) { // The JVM would refuse to start.
        leave_note("off-jvm-no-agent", "");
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

static const char *answer(const void *asker, const char *value)
{
    const char *options = options_for_names(asker, value);
#ifdef WITH_HOOKS
    options = add_hooks_agent(asker, value, options, writes_archive(value));
#endif
    return options;
}

struct runtime_switch hotspot_switch = {
    .programs = {"java"},
    .questions =
        {
            {.variable = "JAVA_TOOL_OPTIONS", .answer = answer},
#ifdef WITH_HOOKS
            {.variable = "_JAVA_OPTIONS", .answer = after_tool_options},
#endif
        },
    .symbol = "JNI_CreateJavaVM",
    .repeats_to_first_asker = true, // Zulu 8 parses it twice, and only the second time counts.
};
