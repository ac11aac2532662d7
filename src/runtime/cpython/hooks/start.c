#include "python.h"

#include <dlfcn.h>
#include <link.h>

struct python python;

struct object *take_attribute(struct object *object, const char *name)
{
    struct object *attribute = object ? python.PyObject_GetAttrString(object, name) : NULL;
    python.Py_DecRef(object);
    return attribute;
}

static int set_hooks(void *unused)
{
    (void)unused;
    if (hooks_want(HOOK_LOCK))
        hook_locks();
    if (hooks_want(HOOK_ALLOC)) {
        hook_collector();
        hook_allocators();
    }
    python.PyErr_Clear();
    return 0;
}

// It chooses its allocators as it starts, so ours come after that, at a place where it may run any
// code.
static void await_interpreter(void)
{
    static atomic_bool has_asked;
    if (!python.Py_IsInitialized() || atomic_exchange(&has_asked, true))
        return;
    libc_hooks.before_malloc = NULL;
    python.Py_AddPendingCall(set_hooks, NULL);
}

// Free-threaded builds have a longer header. The type of all types is its own type.
static bool find_header(void)
{
    const uintptr_t *type = dlsym(RTLD_DEFAULT, "PyType_Type");
    python.type_type = (uintptr_t)type;
    for (size_t i = 0; type && i < MOST_HEADER_WORDS && !python.header_bytes; i++)
        if (type[i] == python.type_type)
            python.header_bytes = (i + 1) * sizeof *type;
    return python.header_bytes;
}

// The main interpreter's GIL is the only condition variable in this structure.
static void find_gil(const void *runtime)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(runtime, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        libc_hooks.named_locks = (struct address_range){(uintptr_t)runtime, symbol->st_size};
    libc_hooks.lock_name = "GIL";
}

static int (*is_finalizing)(void);

static bool is_shutting_down(void)
{
    return is_finalizing && is_finalizing();
}

void cpython_start_hooks(void)
{
    const void *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    if (!runtime)
        return;
    bool has_all = find_header();
#define FIND(result, name, parameters) has_all &= !!(python.name = dlsym(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(FIND)
    if (!has_all) {
        tell_warning("Python's objects and locks are sampled from 3.9 on, so only malloc and "
                     "mutexes are");
        return;
    }
    is_finalizing = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
    if (!is_finalizing)
        is_finalizing = dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
    python.function_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCFunction_Type");
    find_gil(runtime);
    libc_hooks.is_shutting_down = is_shutting_down;
    libc_hooks.before_malloc = await_interpreter;
}
