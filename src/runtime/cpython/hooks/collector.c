// Marks the collections of cycles, through gc.callbacks.
#include "python.h"

// callback(phase, info)
static struct object *on_collection(struct object *self, void *arguments, void *third, void *fourth)
{
    (void)self, (void)third, (void)fourth;
    static const char *const names[] = {"GC generation 0", "GC generation 1", "GC generation 2"};
    static HOOK_LOCAL uint64_t start_ns;
    struct object *info = python.PyTuple_GetItem(arguments, 1);
    const char *phase = info ? python.PyUnicode_AsUTF8(python.PyTuple_GetItem(arguments, 0)) : NULL;
    if (!phase)
        return NULL;
    if (strcmp(phase, "start") == 0) {
        start_ns = timer_now_ns();
    } else if (start_ns && hooks_want(HOOK_ALLOC)) {
        struct object *number = python.PyDict_GetItemString(info, "generation");
        size_t generation = number ? (size_t)python.PyLong_AsLong(number) : SIZE_MAX;
        tell_collection(generation < COUNT_OF(names) ? names[generation] : NULL, start_ns, 0);
    }
    return python.Py_BuildValue("");
}

void hook_collector(void)
{
    enum { METH_VARARGS = 1 };
    static struct method method = {"jitsight_marker", on_collection, METH_VARARGS};
    struct object *callbacks = take_attribute(python.PyImport_ImportModule("gc"), "callbacks");
    struct object *callback = callbacks ? python.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    if (callback)
        python.PyList_Append(callbacks, callback);
    python.Py_DecRef(callback);
    python.Py_DecRef(callbacks);
}
