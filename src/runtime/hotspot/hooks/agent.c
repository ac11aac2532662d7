#include "agent.h"
#include "agent/java_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { JVM_DEFAULT_INTERVAL_BYTES = 512 * 1024 };

jvmtiEnv *hook_jvmti;
static jclass virtual_thread_class; // NULL before Java 21
static atomic_bool is_on;

void name_class_of(JNIEnv *jni, jobject object, char ret[MOST_HOOK_TEXT_BYTES])
{
    jclass class = (*jni)->GetObjectClass(jni, object);
    char *signature = NULL;
    (*hook_jvmti)->GetClassSignature(hook_jvmti, class, &signature, NULL);
    char *name = signature ? UNCOUNTED(java_type_name(signature)) : NULL;
    // A hidden class, such as a lambda's, ends in its address, which differs from run to run.
    char *address = name ? strstr(name, "0x") : NULL;
    if (address && address > name && strchr("./", address[-1]))
        address[-1] = '\0';
    snprintf(ret, MOST_HOOK_TEXT_BYTES, "%s", name ? java_make_utf8(name) : "");
    free(name);
    (*hook_jvmti)->Deallocate(hook_jvmti, (unsigned char *)signature);
    (*jni)->DeleteLocalRef(jni, class);
}

bool is_virtual_thread(JNIEnv *jni, jthread thread)
{
    return virtual_thread_class && thread &&
           (*jni)->IsInstanceOf(jni, thread, virtual_thread_class);
}

// Most frames of a virtual thread may be on the heap, so the JVM lists them.
void tell_java_sample(JNIEnv *jni, jthread thread, struct hook_sample sample)
{
    struct {
        jvmtiFrameInfo given[MOST_LISTED_FRAMES];
        struct listed_frame listed[MOST_LISTED_FRAMES];
    } *frames = is_virtual_thread(jni, thread) ? UNCOUNTED(malloc(sizeof *frames)) : NULL;
    jint count = 0;
    if (frames)
        (*hook_jvmti)
            ->GetStackTrace(hook_jvmti, thread, 0, MOST_LISTED_FRAMES, frames->given, &count);
    for (jint i = 0; frames && i < count; i++) {
        jvmtiFrameInfo frame = frames->given[i];
        frames->listed[i] = (struct listed_frame){
            (uintptr_t)frame.method, frame.location < 0 ? 0 : (uint64_t)frame.location};
    }
    sample.frames = count ? frames->listed : NULL;
    sample.frame_count = (size_t)count;
    sample.flags |= INSIDE_RUNTIME | (count == MOST_LISTED_FRAMES ? LIST_IS_CUT : 0);
    tell_sample(&sample);
    free(frames);
}

static bool switch_event(jvmtiEvent event, bool on)
{
    return (*hook_jvmti)
               ->SetEventNotificationMode(hook_jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE, event,
                                          NULL) == JVMTI_ERROR_NONE;
}

static void switch_events(void)
{
    static bool has_set_interval;
    bool wants_alloc = hooks_want(HOOK_ALLOC), wants_lock = hooks_want(HOOK_LOCK);
    if (!switch_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, wants_alloc)) {
        if (wants_alloc)
            tell_warning("this JVM does not let its allocations be sampled; that needs Java 11 or "
                         "later, and no other agent that samples them");
    } else if (wants_alloc || has_set_interval) {
        has_set_interval = wants_alloc;
        (*hook_jvmti)
            ->SetHeapSamplingInterval(hook_jvmti, wants_alloc ? heap_interval_bytes()
                                                              : JVM_DEFAULT_INTERVAL_BYTES);
    }
    switch_event(JVMTI_EVENT_OBJECT_FREE, wants_alloc);
    switch_event(JVMTI_EVENT_GARBAGE_COLLECTION_START, wants_alloc);
    switch_event(JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, wants_alloc);
    switch_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, wants_lock);
    switch_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, wants_lock);
    switch_virtual_parking(wants_lock ? JVMTI_ENABLE : JVMTI_DISABLE);
    is_on = wants_alloc || wants_lock;
}

// So the recorder need not come back to end it, and may even be killed.
bool jvm_wants(enum hook_event event)
{
    if (hooks_want(event))
        return true;
    if (!hooks_want(HOOK_ALLOC) && !hooks_want(HOOK_LOCK) && atomic_exchange(&is_on, false))
        switch_events();
    return false;
}

static void start(JNIEnv *jni)
{
    jclass class =
        virtual_thread_class ? NULL : (*jni)->FindClass(jni, "java/lang/BaseVirtualThread");
    (*jni)->ExceptionClear(jni);
    if (class)
        virtual_thread_class = (*jni)->NewGlobalRef(jni, class);
    if (hooks_want(HOOK_LOCK))
        hook_parking(jni);
    switch_events();
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jvmti, (void)thread;
    start(jni);
}

// One at a time, so that a JVM that refuses one still grants the others.
static void add_capabilities(void)
{
    enum { SUPPORTS_VIRTUAL_THREADS_BIT = 44 }; // which the headers of Java 17 lack
    static const jvmtiCapabilities for_alloc[] = {{.can_generate_sampled_object_alloc_events = 1},
                                                  {.can_tag_objects = 1},
                                                  {.can_generate_object_free_events = 1},
                                                  {.can_generate_garbage_collection_events = 1}};
    jvmtiCapabilities for_lock[] = {{.can_generate_monitor_events = 1}, {0}};
    ((uint8_t *)&for_lock[1])[SUPPORTS_VIRTUAL_THREADS_BIT / 8] =
        1 << SUPPORTS_VIRTUAL_THREADS_BIT % 8;
    for (size_t i = 0; hooks_want(HOOK_ALLOC) && i < sizeof for_alloc / sizeof *for_alloc; i++)
        (*hook_jvmti)->AddCapabilities(hook_jvmti, &for_alloc[i]);
    for (size_t i = 0; hooks_want(HOOK_LOCK) && i < sizeof for_lock / sizeof *for_lock; i++)
        (*hook_jvmti)->AddCapabilities(hook_jvmti, &for_lock[i]);
}

static bool subscribe(JavaVM *vm)
{
    static const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init,
                                                  .SampledObjectAlloc = on_sampled_object,
                                                  .ObjectFree = on_object_free,
                                                  .GarbageCollectionStart = on_collection_start,
                                                  .GarbageCollectionFinish = on_collection_finish,
                                                  .MonitorContendedEnter = on_monitor_wait,
                                                  .MonitorContendedEntered = on_monitor_entered};
    if (!hook_jvmti) {
        if ((*vm)->GetEnv(vm, (void **)&hook_jvmti, JVMTI_VERSION_1_2) != JNI_OK)
            return false;
        (*hook_jvmti)->SetEventCallbacks(hook_jvmti, &callbacks, sizeof callbacks);
        prepare_heap(vm);
    }
    add_capabilities();
    return true;
}

// The preloaded library has joined the recording. It always succeeds, since a failure would end the
// JVM.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    if ((hooks_want(HOOK_ALLOC) || hooks_want(HOOK_LOCK)) && subscribe(vm))
        switch_event(JVMTI_EVENT_VM_INIT, true);
    return JNI_OK;
}

// The options are an invitation.
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    JNIEnv *jni;
    if (!options || (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK ||
        !hooks_join(options) || !subscribe(vm))
        return JNI_ERR;
    start(jni);
    return JNI_OK;
}
