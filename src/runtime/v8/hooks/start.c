#include "api.h"

#include <dlfcn.h>
#include <stdlib.h>

// The versions whose AllocationObserver has the functions that heap.c gives it.
enum { OLDEST_V8 = 11, NEWEST_V8 = 14 };

struct v8 v8;

// Nothing tells of a new isolate, but its thread allocates as it starts.
static void await_isolate(void)
{
    static HOOK_LOCAL bool has_asked;
    struct isolate *isolate = has_asked ? NULL : v8.current_isolate();
    if (!isolate || !v8.is_in_context(isolate))
        return;
    has_asked = true;
    v8.request_interrupt(isolate, hook_heap, NULL);
}

static void *find(const char *symbol)
{
    return dlsym(RTLD_DEFAULT, symbol);
}

static bool find_functions(void)
{
    bool has_all = true;
#define FIND(result, name, parameters, symbol) has_all &= !!(v8.name = find(symbol));
    V8_FUNCTIONS(FIND)
#define MAKE_UTF8 "_ZN2v86String9Utf8ValueC1EPNS_7IsolateENS_5LocalINS_5ValueEEE"
    v8.make_utf8 = find(MAKE_UTF8) ? find(MAKE_UTF8) : find(MAKE_UTF8 "NS0_12WriteOptionsE");
#define GLOBALIZE "_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateE"
    v8.global_of_object = find(GLOBALIZE "m");
    v8.global_of_local = find(GLOBALIZE "Pm");
    const int *size_at = find("v8dbg_class_Map__instance_size_in_words__char");
    const int *tagged_bytes = find("v8dbg_TaggedSize");
    v8.instance_size_at = size_at ? *size_at : 0;
    long major = has_all ? strtol(v8.version(), NULL, 10) : 0;
    return major >= OLDEST_V8 && major <= NEWEST_V8 && v8.make_utf8 && size_at && tagged_bytes &&
           *tagged_bytes == sizeof(uintptr_t) && (v8.global_of_object || v8.global_of_local);
}

void node_start_hooks(void)
{
    const void *node = find("node_module_register");
    if (!node || !hooks_want(HOOK_ALLOC))
        return;
    if (!find_functions()) {
        tell_warning("JavaScript's objects are sampled in Node 20 to 26, so here only malloc is");
    } else if (any_argument_holds("--build-snapshot")) {
        tell_warning("a snapshot cannot be built while objects are sampled, so only malloc is");
    } else {
        libc_hooks.own_code = range_of_object(node);
        libc_hooks.block_flags = IS_COLLECTED; // as the memory of a Buffer is
        libc_hooks.before_malloc = await_isolate;
    }
}
