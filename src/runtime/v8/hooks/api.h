// V8's hooks, which run inside Node. They call its public C++ functions, found by their mangled
// names, so one library serves every version. A Local is a pointer to a word that holds the object.
#pragma once

#include "hooks/libc/libc.h"

struct isolate;

typedef void gc_callback(struct isolate *isolate, int type, int flags);

struct utf8_value {
    const char *text;
    size_t length;
};

// clang-format off
#define V8_FUNCTIONS(X)                                                                            \
    X(const char *, version, (void), "_ZN2v82V810GetVersionEv")                                    \
    X(struct isolate *, current_isolate, (void), "_ZN2v87Isolate13TryGetCurrentEv")                \
    X(bool, is_in_context, (struct isolate *), "_ZN2v87Isolate9InContextEv")                       \
    X(void, request_interrupt, (struct isolate *, void (*)(struct isolate *, void *), void *),     \
      "_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_")                                            \
    X(void, add_gc_prologue, (struct isolate *, gc_callback *, int),                               \
      "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_")         \
    X(void, add_gc_epilogue, (struct isolate *, gc_callback *, int),                               \
      "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_")         \
    X(uintptr_t *, heap_profiler, (struct isolate *), "_ZN2v87Isolate15GetHeapProfilerEv")         \
    X(bool, start_sampling, (uintptr_t *, uint64_t, int, int),                                     \
      "_ZN2v812HeapProfiler25StartSamplingHeapProfilerEmiNS0_13SamplingFlagsE")                    \
    X(void, stop_sampling, (uintptr_t *), "_ZN2v812HeapProfiler24StopSamplingHeapProfilerEv")      \
    X(void, make_weak, (uintptr_t **), "_ZN2v812api_internal8MakeWeakEPPm")                        \
    X(void, dispose_global, (uintptr_t *), "_ZN2v812api_internal13DisposeGlobalEPm")               \
    X(bool, is_object, (uintptr_t *), "_ZNK2v85Value8IsObjectEv")                                  \
    X(bool, is_string, (uintptr_t *), "_ZNK2v85Value12FullIsStringEv")                             \
    X(bool, is_number, (uintptr_t *), "_ZNK2v85Value8IsNumberEv")                                  \
    X(uintptr_t *, constructor_name, (uintptr_t *), "_ZN2v86Object18GetConstructorNameEv")         \
    X(uintptr_t *, current_context, (struct isolate *), "_ZN2v87Isolate17GetCurrentContextEv")     \
    X(void *, environment_of, (uintptr_t *),                                                       \
      "_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE")                                \
    X(void, add_cleanup_hook, (struct isolate *, void (*)(void *), void *),                        \
      "_ZN4node25AddEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_")                               \
    X(void, free_utf8, (struct utf8_value *), "_ZN2v86String9Utf8ValueD1Ev")
#define AS_V8_MEMBER(result, name, parameters, symbol) result (*name) parameters; // NOLINT
// clang-format on

struct v8 {
    V8_FUNCTIONS(AS_V8_MEMBER)
    void (*make_utf8)(struct utf8_value *ret, struct isolate *, uintptr_t *value, int options);
    // One of these two.
    uintptr_t *(*global_of_object)(struct isolate *, uintptr_t object);
    uintptr_t *(*global_of_local)(struct isolate *, uintptr_t *local);
    int instance_size_at; // in a map; a byte that counts words
};

extern struct v8 v8;

static inline uintptr_t *make_global(struct isolate *isolate, uintptr_t object)
{
    return v8.global_of_object ? v8.global_of_object(isolate, object)
                               : v8.global_of_local(isolate, &object);
}

// On the isolate's thread, at an interrupt. It may be called again.
void hook_heap(struct isolate *isolate, void *unused);
