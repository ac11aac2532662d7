// A JVMTI agent that reports the JVM's generated code through the library.
#include "hotspot.h"
#include "source_table.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The JVM loads agents one at a time, and both are set before any event is enabled.
static jvmtiEnv *agent_jvmti;
static struct hotspot hotspot;

// The JVM sends this from its service thread, when the code may already have run. It keeps the
// method alive meanwhile, and sends loads and unloads in their order.
static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID id, jint size, const void *address,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *compile_info)
{
    (void)map_length, (void)map;
    if (!jitsight_is_recording())
        return;
    struct source_table table = {.jvmti = jvmti};
    const struct java_method *method = source_table_method(&table, id);
    if (method) {
        struct jitsight_code code = {sizeof code, method->name, address, (size_t)size};
        source_table_describe(&table, compile_info, &code);
        hotspot_set_tier(&hotspot, &code);
        jitsight_code_load(&code);
    }
    source_table_free(&table);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID id, const void *address)
{
    (void)jvmti, (void)id;
    jitsight_code_unload(address);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
    (void)jvmti;
    struct jitsight_code code = {sizeof code, name, address, (size_t)size};
    bool is_interpreter = name && strcmp(name, "Interpreter") == 0;
    code.tier = is_interpreter ? JITSIGHT_TIER_INTERPRETER : JITSIGHT_TIER_STUB;
    jitsight_code_load(&code);
}

// Methods that were compiled while the JVM started may have had no event.
static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni, (void)thread;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static void switch_events(jvmtiEventMode mode)
{
    static const jvmtiEvent events[] = {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
                                        JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                        JVMTI_EVENT_DYNAMIC_CODE_GENERATED};
    for (size_t i = 0; agent_jvmti && i < sizeof events / sizeof *events; i++)
        (*agent_jvmti)->SetEventNotificationMode(agent_jvmti, mode, events[i], NULL);
}

static bool subscribe(JavaVM *vm)
{
    static const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init,
                                                  .CompiledMethodLoad = on_method_load,
                                                  .CompiledMethodUnload = on_method_unload,
                                                  .DynamicCodeGenerated = on_stub};
    static const jvmtiCapabilities capabilities[] = {
        {.can_generate_compiled_method_load_events = 1},
        {.can_get_source_file_name = 1},
        {.can_get_line_numbers = 1}};
    jvmtiEnv *jvmti;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return false;
    agent_jvmti = jvmti;
    hotspot = hotspot_find(vm);
    // One at a time, so that a JVM that refuses one still grants the others.
    for (size_t i = 0; i < sizeof capabilities / sizeof *capabilities; i++)
        (*jvmti)->AddCapabilities(jvmti, &capabilities[i]);
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    switch_events(JVMTI_ENABLE);
    return true;
}

static const char *first_set(const char *value, const char *fallback)
{
    return value && *value ? value : fallback;
}

static bool start_recording(const char *options)
{
    static const char prefix[] = "dir=";
    const char *recorder_folder = first_set(getenv("JITSIGHT_JIT_DIR"), NULL);
    const char *folder = first_set(recorder_folder, first_set(getenv("TMPDIR"), "/tmp"));
    if (options && *options) {
        if (strncmp(options, prefix, strlen(prefix)) != 0) {
            fprintf(stderr, "jitsight agent: unknown option \"%s\"; use dir=PATH\n", options);
            return false;
        }
        folder = options + strlen(prefix);
    }
    // A wrong folder must not end a recording that is under way.
    int error = access(folder, W_OK | X_OK) == 0 ? 0 : errno;
    if (!error) {
        jitsight_stop();
        if (jitsight_start(&(struct jitsight_options){sizeof(struct jitsight_options), folder}))
            return true;
        error = jitsight_error();
    }
    // A JVM may inherit the agent from a recorder that has ended, and should not notice.
    if (!recorder_folder)
        fprintf(stderr, "jitsight agent: cannot write to %s: %s\n", folder, strerror(error));
    return false;
}

// Always succeeds, since a failure would end the JVM. The first of several -agentpath wins.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    if (!agent_jvmti && start_recording(options))
        subscribe(vm);
    return JNI_OK;
}

// Each attach starts a new dump with all the code that exists, for the profiler that asked.
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    if (options && strcmp(options, "stop") == 0) {
        switch_events(JVMTI_DISABLE);
        jitsight_stop();
        return JNI_OK;
    }
    if (!start_recording(options) || (!agent_jvmti && !subscribe(vm)))
        return JNI_ERR;
    switch_events(JVMTI_ENABLE);
    (*agent_jvmti)->GenerateEvents(agent_jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    (*agent_jvmti)->GenerateEvents(agent_jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    return JNI_OK;
}

JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *vm)
{
    (void)vm;
    jitsight_stop();
}
