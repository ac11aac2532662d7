// The name, source file and lines of a Java method. Only for use inside a JVMTI event, at whose end
// the JVM frees the class references that this takes.
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

struct java_method {
    jmethodID id;
    char *name; // "int pkg.Class.method(long, java.lang.String[])", as in the JVM's own perf map
    char *file; // "pkg/Class.java", or NULL
    jvmtiLineNumberEntry *lines;
    jint line_count;
};

// False, with nothing to free, if the method's class is gone or memory is short.
bool java_method_read(jvmtiEnv *jvmti, jmethodID id, struct java_method *ret);
void java_method_free(jvmtiEnv *jvmti, struct java_method *method);
uint32_t java_method_line(const struct java_method *method, jint bytecode_index); // 0 if unknown.
