// Waits for monitors, and for the locks of java.util.concurrent, which park their threads.
#include "agent.h"

#include <string.h>

typedef void JNICALL park_function(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);

static park_function *next_park;
static jfieldID blocker_field;          // of a thread
static jint mount_event, unmount_event; // 0 before Java 21

// A virtual thread may end its wait on another carrier, so the JVM keeps the start for it: in
// microseconds, which may wrap, above these bits.
enum wait_kind { WAIT_MONITOR = 1, WAIT_PARKED = 2, WAIT_KIND_BITS = 2 };

static uintptr_t stamp_now(void)
{
    return (uintptr_t)(timer_now_ns() / 1000) << WAIT_KIND_BITS;
}

static void begin_wait(jthread thread, enum wait_kind kind)
{
    (*hook_jvmti)->SetThreadLocalStorage(hook_jvmti, thread, (void *)(stamp_now() | kind));
}

// Returns the weight of its sample, or 0.
static uint64_t end_wait(jthread thread, enum wait_kind kind)
{
    void *stamp = NULL;
    (*hook_jvmti)->GetThreadLocalStorage(hook_jvmti, thread, &stamp);
    if (!((uintptr_t)stamp & kind))
        return 0;
    (*hook_jvmti)->SetThreadLocalStorage(hook_jvmti, thread, NULL);
    return weigh_wait((uint64_t)((stamp_now() + kind - (uintptr_t)stamp) >> WAIT_KIND_BITS) * 1000);
}

void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
    (void)jvmti, (void)jni, (void)monitor, (void)thread;
    if (jvm_wants(HOOK_LOCK))
        begin_wait(NULL, WAIT_MONITOR);
}

void JNICALL on_monitor_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
    (void)jvmti;
    uint64_t weight = end_wait(NULL, WAIT_MONITOR);
    if (!weight)
        return;
    char type[MOST_HOOK_TEXT_BYTES];
    name_class_of(jni, monitor, type);
    tell_java_sample(jni, thread,
                     (struct hook_sample){.event = HOOK_LOCK, .weight = weight, .type = type});
}

// A thread that waits for work parks too, on a condition, a queue, a future or its pool.
static void tell_of_parking(JNIEnv *jni, jthread thread, uint64_t weight)
{
    static const char *const locks[] = {"java.util.concurrent.locks.ReentrantLock",
                                        "java.util.concurrent.locks.ReentrantReadWriteLock",
                                        "java.util.concurrent.locks.StampedLock",
                                        "java.util.concurrent.Semaphore"};
    jobject blocker = (*jni)->GetObjectField(jni, thread, blocker_field);
    if (!blocker)
        return;
    char type[MOST_HOOK_TEXT_BYTES];
    name_class_of(jni, blocker, type);
    type[strcspn(type, "$")] = '\0'; // the blocker is the lock's inner Sync
    for (size_t i = 0; i < sizeof locks / sizeof *locks; i++)
        if (strcmp(type, locks[i]) == 0)
            tell_java_sample(
                jni, thread,
                (struct hook_sample){.event = HOOK_LOCK, .weight = weight, .type = type});
}

static void JNICALL timed_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time)
{
    uint64_t start_ns = timer_now_ns();
    next_park(jni, unsafe, is_absolute, time);
    uint64_t weight = weigh_wait(timer_now_ns() - start_ns);
    jthread thread;
    if (weight && !(*jni)->ExceptionCheck(jni) &&
        (*hook_jvmti)->GetCurrentThread(hook_jvmti, &thread) == JVMTI_ERROR_NONE)
        tell_of_parking(jni, thread, weight);
}

// A virtual thread parks by leaving its carrier.
static void JNICALL on_unmount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jvmti;
    if (jvm_wants(HOOK_LOCK) && !(*jni)->ExceptionCheck(jni) &&
        (*jni)->GetObjectField(jni, thread, blocker_field))
        begin_wait(thread, WAIT_PARKED);
}

static void JNICALL on_mount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jvmti;
    uint64_t weight = end_wait(thread, WAIT_PARKED);
    if (weight && !(*jni)->ExceptionCheck(jni))
        tell_of_parking(jni, thread, weight);
}

void switch_virtual_parking(jvmtiEventMode mode)
{
    if (!mount_event || !unmount_event)
        return;
    (*hook_jvmti)->SetEventNotificationMode(hook_jvmti, mode, (jvmtiEvent)mount_event, NULL);
    (*hook_jvmti)->SetEventNotificationMode(hook_jvmti, mode, (jvmtiEvent)unmount_event, NULL);
}

// The list is small and asked for once, so it is not given back.
static jint set_extension(const char *name, __typeof__(on_mount) *callback)
{
    static jint count;
    static jvmtiExtensionEventInfo *events;
    if (!events)
        (*hook_jvmti)->GetExtensionEvents(hook_jvmti, &count, &events);
    for (jint i = 0; i < count; i++)
        if (strcmp(events[i].id, name) == 0 &&
            (*hook_jvmti)
                    ->SetExtensionEventCallback(hook_jvmti, events[i].extension_event_index,
                                                (jvmtiExtensionEvent)(void (*)(void))callback) ==
                JVMTI_ERROR_NONE)
            return events[i].extension_event_index;
    return 0;
}

// No event tells of parking, so Unsafe.park is bound anew. Its own function is learnt by having
// Unsafe register its methods again. The JVM warns of a new binding unless one of its own classes
// is the caller, and so that is done a second time, from inside the first.
static struct {
    jint(JNICALL *next)(JNIEnv *, jclass, const JNINativeMethod *, jint);
    jmethodID register_natives;
} rebinding;
static HOOK_LOCAL int rebinding_depth;

static jint JNICALL on_register(JNIEnv *jni, jclass class, const JNINativeMethod *methods,
                                jint count)
{
    if (!rebinding_depth)
        return rebinding.next(jni, class, methods, count);
    if (rebinding_depth++ == 1) {
        (*jni)->CallStaticVoidMethod(jni, class, rebinding.register_natives);
        (*jni)->ExceptionClear(jni);
        return JNI_OK;
    }
    for (jint i = 0; i < count; i++) {
        if (strcmp(methods[i].name, "park") != 0 || strcmp(methods[i].signature, "(ZJ)V") != 0)
            continue;
        next_park = (park_function *)methods[i].fnPtr;
        JNINativeMethod ours = {methods[i].name, methods[i].signature, (void *)timed_park};
        return rebinding.next(jni, class, &ours, 1);
    }
    return JNI_OK;
}

static void rebind_park(JNIEnv *jni)
{
    jclass unsafe = (*jni)->FindClass(jni, "jdk/internal/misc/Unsafe");
    if (unsafe)
        rebinding.register_natives =
            (*jni)->GetStaticMethodID(jni, unsafe, "registerNatives", "()V");
    (*jni)->ExceptionClear(jni);
    jniNativeInterface *table;
    if (!rebinding.register_natives ||
        (*hook_jvmti)->GetJNIFunctionTable(hook_jvmti, &table) != JVMTI_ERROR_NONE)
        return;
    rebinding.next = table->RegisterNatives;
    table->RegisterNatives = on_register;
    (*hook_jvmti)->SetJNIFunctionTable(hook_jvmti, table);
    rebinding_depth = 1;
    (*jni)->CallStaticVoidMethod(jni, unsafe, rebinding.register_natives);
    (*jni)->ExceptionClear(jni);
    rebinding_depth = 0;
    table->RegisterNatives = rebinding.next;
    (*hook_jvmti)->SetJNIFunctionTable(hook_jvmti, table);
    (*hook_jvmti)->Deallocate(hook_jvmti, (unsigned char *)table);
}

void hook_parking(JNIEnv *jni)
{
    if (!blocker_field) {
        jclass thread = (*jni)->FindClass(jni, "java/lang/Thread");
        blocker_field = (*jni)->GetFieldID(jni, thread, "parkBlocker", "Ljava/lang/Object;");
        (*jni)->ExceptionClear(jni);
    }
    if (blocker_field && !next_park) {
        rebind_park(jni);
        mount_event = set_extension("com.sun.hotspot.events.VirtualThreadMount", on_mount);
        unmount_event = set_extension("com.sun.hotspot.events.VirtualThreadUnmount", on_unmount);
    }
    if (!next_park)
        tell_warning("the locks of java.util.concurrent are sampled from Java 11 on, so here only "
                     "monitors are");
}
