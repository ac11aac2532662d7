// Times the waits for the GIL, and for threading's Lock and RLock.
#include "python.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>

static HOOK_LOCAL uint64_t gil_waits_ns; // in all

// dlsym may give the function of glibc 2.2, which takes another structure.
static __typeof__(pthread_cond_timedwait) *find_timed_wait(void)
{
    static void *_Atomic found;
    if (!found)
        found = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!found) {
        dlerror();
        found = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    }
    return (__typeof__(pthread_cond_timedwait) *)found;
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *abstime)
{
    if (!is_in_range(libc_hooks.named_locks, cond) || !hooks_want(HOOK_LOCK))
        return find_timed_wait()(cond, mutex, abstime);
    uint64_t start_ns = timer_now_ns();
    int result = find_timed_wait()(cond, mutex, abstime);
    uint64_t weight = weigh_wait(timer_now_ns() - start_ns);
    if (weight)
        tell_sample(&(struct hook_sample){.event = HOOK_LOCK,
                                          .flags = INSIDE_RUNTIME,
                                          .weight = weight,
                                          .type = libc_hooks.lock_name});
    gil_waits_ns += timer_now_ns() - start_ns;
    return result;
}

static bool has_base_name(struct object *code, const char *attribute, const char *name)
{
    struct object *value = python.PyObject_GetAttrString(code, attribute);
    const char *text = value ? python.PyUnicode_AsUTF8(value) : NULL;
    bool has = text && strcmp(base_name(text), name) == 0;
    python.Py_DecRef(value);
    python.PyErr_Clear();
    return has;
}

// Conditions, and with them queues and events, are built of locks, and so is the joining of
// threads.
static bool waits_for_work(void)
{
    static const char *const waiters[] = {"wait", "_wait_for_tstate_lock", "_shutdown"};
    struct object *frame = python.PyEval_GetFrame();
    struct object *code = frame ? python.PyFrame_GetCode(frame) : NULL;
    bool is_idle = false;
    if (code && has_base_name(code, "co_filename", "threading.py"))
        for (size_t i = 0; i < COUNT_OF(waiters); i++)
            is_idle |= has_base_name(code, "co_name", waiters[i]);
    python.Py_DecRef(code);
    return is_idle;
}

static struct wrapped {
    const char *maker, *method, *kind;
    method_function *next;
} wrapped[] = {{"allocate_lock", "acquire", "Lock"},
               {"allocate_lock", "__enter__", "Lock"},
               {"RLock", "acquire", "RLock"},
               {"RLock", "__enter__", "RLock"}};

static struct object *acquire(struct object *self, void *second, void *third, void *fourth,
                              const struct wrapped *which)
{
    uint64_t start_ns = timer_now_ns() - gil_waits_ns;
    struct object *result = which->next(self, second, third, fourth);
    // Without a result there is an exception, which must stay as it is.
    uint64_t weight = result ? weigh_wait(timer_now_ns() - gil_waits_ns - start_ns) : 0;
    if (weight && !waits_for_work()) {
        char type[sizeof "RLock 0x1234567812345678"];
        snprintf(type, sizeof type, "%s 0x%" PRIxPTR, which->kind, (uintptr_t)self);
        tell_sample(&(struct hook_sample){
            .event = HOOK_LOCK, .flags = INSIDE_RUNTIME, .weight = weight, .type = type});
    }
    return result;
}

#define WRAPPER(n)                                                                                 \
    static struct object *acquire_##n(struct object *self, void *second, void *third,              \
                                      void *fourth)                                                \
    {                                                                                              \
        return acquire(self, second, third, fourth, &wrapped[n]);                                  \
    }
WRAPPER(0)
WRAPPER(1)
WRAPPER(2)
WRAPPER(3)

// A bound method points to its row in the type's table, which is read anew at each call.
void hook_locks(void)
{
    static method_function *const wrappers[] = {acquire_0, acquire_1, acquire_2, acquire_3};
    for (size_t i = 0; i < COUNT_OF(wrapped); i++) {
        struct object *maker =
            take_attribute(python.PyImport_ImportModule("_thread"), wrapped[i].maker);
        struct object *bound = take_attribute(
            maker ? python.PyObject_CallObject(maker, NULL) : NULL, wrapped[i].method);
        const uintptr_t *fields = (const uintptr_t *)((char *)bound + python.header_bytes);
        // A library for green threads may have put its own classes there.
        if (bound && fields[-1] == python.function_type) {
            struct method *row = (struct method *)fields[0];
            wrapped[i].next = row->function;
            row->function = wrappers[i];
        }
        python.Py_DecRef(bound);
        python.Py_DecRef(maker);
        python.PyErr_Clear();
    }
}
