// CPython's hooks, which run inside the program. They use its public functions, found by name, so
// one library serves every version.
#pragma once

#include "hooks/libc/libc.h"

#include <sys/types.h>

struct object; // PyObject

enum { MOST_HEADER_WORDS = 6 };

// PyMemAllocatorEx
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

// No kind of function has more arguments.
typedef struct object *method_function(struct object *self, void *second, void *third,
                                       void *fourth);

// PyMethodDef
struct method {
    const char *name;
    method_function *function;
    int flags;
    const char *documentation;
};

// clang-format off
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, (void))                                                               \
    X(int, Py_AddPendingCall, (int (*function)(void *), void *argument))                           \
    X(void, Py_DecRef, (struct object *object))                                                    \
    X(void, PyErr_Clear, (void))                                                                   \
    X(void, PyMem_GetAllocator, (int domain, struct allocator *ret))                               \
    X(void, PyMem_SetAllocator, (int domain, struct allocator *allocator))                         \
    X(struct object *, Py_BuildValue, (const char *format, ...))                                   \
    X(struct object *, PyImport_ImportModule, (const char *name))                                  \
    X(struct object *, PyObject_GetAttrString, (struct object *object, const char *name))          \
    X(struct object *, PyObject_CallObject, (struct object *callable, struct object *arguments))   \
    X(struct object *, PyCFunction_NewEx, (struct method *, struct object *, struct object *))     \
    X(struct object *, PyEval_GetFrame, (void))                                                    \
    X(struct object *, PyFrame_GetCode, (struct object *frame))                                    \
    X(struct object *, PyTuple_GetItem, (struct object *tuple, ssize_t index))                     \
    X(struct object *, PyDict_GetItemString, (struct object *dict, const char *key))               \
    X(int, PyList_Append, (struct object *list, struct object *item))                              \
    X(long, PyLong_AsLong, (struct object *number))                                                \
    X(const char *, PyUnicode_AsUTF8, (struct object *text))
#define AS_PYTHON_MEMBER(result, name, parameters) result (*name) parameters; // NOLINT
// clang-format on

struct python {
    PYTHON_FUNCTIONS(AS_PYTHON_MEMBER)
    uintptr_t type_type, function_type;
    size_t header_bytes; // of every object. Its last word is the type.
};

extern struct python python;

// NULL if `object` is. It gives up the reference to that.
struct object *take_attribute(struct object *object, const char *name);

// Each is called once, with the GIL, when the interpreter has started.
void hook_allocators(void);
void hook_collector(void);
void hook_locks(void);
