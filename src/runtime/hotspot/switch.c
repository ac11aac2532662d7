#include "preload/preload.h"

#include <unistd.h>

static const char *answer(const void *asker, const char *value)
{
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

struct runtime_switch hotspot_switch = {
    .programs = {"java"},
    .questions = {{.variable = "JAVA_TOOL_OPTIONS", .answer = answer}},
    .symbol = "JNI_CreateJavaVM",
    .repeats_to_first_asker = true, // Zulu 8 parses it twice, and only the second time counts.
};
