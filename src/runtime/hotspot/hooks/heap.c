// Sampled objects, their ends, and the pauses of the collector.
#include "agent.h"
#include "agent/vm_structs.h"

#include <stdio.h>
#include <string.h>

// The start of the JVM's counters for jstat, and of each of those.
struct counters {
    uint32_t magic;
    uint8_t byte_order, major_version, minor_version, is_accessible;
    int32_t used_bytes, overflow_bytes;
    int64_t modified_ticks;
    int32_t first_at, count;
};

struct counter {
    int32_t size, name_at, vector_length;
    uint8_t type, flags, unit, variability;
    int32_t value_at;
};

// Each collector numbers its kinds of pause so, but for ZGC and Shenandoah.
static const char *const usual_kinds[] = {"GC young", "GC full", "GC concurrent cycle"};
enum { KIND_COUNT = sizeof usual_kinds / sizeof *usual_kinds, CONCURRENT_KIND = 2 };

static const struct counters *const *counters; // NULL, or pointing to NULL, if there are none
static _Atomic jint interval_bytes;
// Pauses follow one another on one thread.
static uint64_t pause_start_ns;
static int64_t pauses_before[KIND_COUNT];

void prepare_heap(JavaVM *vm)
{
    struct lookup lookup = lookup_open((const void *)(*vm)->GetEnv);
    counters = field_address(&lookup, "PerfMemory", "_prologue");
    counters = lookup.failed ? NULL : counters;
    lookup_close(&lookup);
}

jint heap_interval_bytes(void)
{
    double mean = pace_mean(HOOK_ALLOC);
    jint bytes = mean < INT32_MAX / 32 ? (jint)mean : INT32_MAX / 32;
    interval_bytes = bytes;
    return bytes;
}

// The JVM draws the distance to a thread's next sample just before it tells of this one.
void JNICALL on_sampled_object(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                               jclass class, jlong size)
{
    (void)class;
    static _Atomic uint64_t last_id = UINT64_C(1) << 62; // no block's address
    static HOOK_LOCAL jint drawn_with_bytes;
    if (!jvm_wants(HOOK_ALLOC))
        return;
    uint64_t weight =
        sample_weight((uint64_t)size, drawn_with_bytes ? drawn_with_bytes : interval_bytes);
    drawn_with_bytes = interval_bytes;
    (*jvmti)->SetHeapSamplingInterval(jvmti, heap_interval_bytes());
    uint64_t id = ++last_id;
    bool is_tagged = (*jvmti)->SetTag(jvmti, object, (jlong)id) == JVMTI_ERROR_NONE;
    char type[MOST_HOOK_TEXT_BYTES];
    name_class_of(jni, object, type);
    tell_java_sample(jni, thread,
                     (struct hook_sample){.event = HOOK_ALLOC,
                                          .flags = IS_COLLECTED,
                                          .weight = weight,
                                          .object = is_tagged ? id : 0,
                                          .type = type});
}

void JNICALL on_object_free(jvmtiEnv *jvmti, jlong tag)
{
    (void)jvmti;
    tell_freed((uint64_t)tag);
}

// NULL if there is no such counter.
static const void *find_counter(size_t kind, const char *field)
{
    const struct counters *all = counters ? *counters : NULL;
    char name[64];
    snprintf(name, sizeof name, "sun.gc.collector.%zu.%s", kind, field);
    const char *at = all ? (const char *)all + all->first_at : NULL;
    for (int32_t i = 0; all && i < all->count; i++) {
        const struct counter *counter = (const struct counter *)at;
        if (strcmp(at + counter->name_at, name) == 0)
            return at + counter->value_at;
        at += counter->size;
    }
    return NULL;
}

// JVMTI does not tell the kind of a pause, but one of the counts has grown during it. The
// longest kind counts, where a young pause has turned into a full one.
static size_t kind_of_pause(void)
{
    static const int64_t *counts[KIND_COUNT];
    static bool has_looked;
    size_t kind = KIND_COUNT;
    for (size_t i = 0; i < KIND_COUNT; i++) {
        counts[i] = has_looked ? counts[i] : find_counter(i, "invocations");
        if (counts[i] && *counts[i] != pauses_before[i] &&
            (kind == KIND_COUNT || i != CONCURRENT_KIND))
            kind = i;
        pauses_before[i] = counts[i] ? *counts[i] : 0;
    }
    has_looked = true;
    return kind;
}

void JNICALL on_collection_start(jvmtiEnv *jvmti)
{
    (void)jvmti;
    kind_of_pause();
    pause_start_ns = timer_now_ns();
}

void JNICALL on_collection_finish(jvmtiEnv *jvmti)
{
    (void)jvmti;
    if (!pause_start_ns)
        return;
    size_t kind = kind_of_pause();
    const char *collector = kind < KIND_COUNT ? find_counter(kind, "name") : NULL;
    bool is_usual = collector && *collector != 'Z' && !strstr(collector, "Shenandoah");
    tell_collection(is_usual ? usual_kinds[kind] : "GC pause", pause_start_ns,
                    STOPS_ALL_THREADS | (is_usual && kind == CONCURRENT_KIND ? 0 : FINDS_GARBAGE));
    pause_start_ns = 0;
}
