#include "java_method.h"

#include "java_names.h"

#include <stdlib.h>

static void deallocate(jvmtiEnv *jvmti, void *memory)
{
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

bool java_method_read(jvmtiEnv *jvmti, jmethodID id, struct java_method *ret)
{
    *ret = (struct java_method){.id = id};
    char *name = NULL, *descriptor = NULL, *class_type = NULL, *source_name = NULL;
    jclass owner = NULL;
    if (!(*jvmti)->GetMethodDeclaringClass(jvmti, id, &owner) &&
        !(*jvmti)->GetClassSignature(jvmti, owner, &class_type, NULL) &&
        !(*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL))
        ret->name = java_method_name(class_type, name, descriptor);
    if (ret->name && class_type && !(*jvmti)->GetSourceFileName(jvmti, owner, &source_name))
        ret->file = java_source_path(class_type, source_name);
    if (ret->name && (*jvmti)->GetLineNumberTable(jvmti, id, &ret->line_count, &ret->lines))
        ret->line_count = 0;
    deallocate(jvmti, name);
    deallocate(jvmti, descriptor);
    deallocate(jvmti, class_type);
    deallocate(jvmti, source_name);
    return ret->name;
}

void java_method_free(jvmtiEnv *jvmti, struct java_method *method)
{
    free(method->name);
    free(method->file);
    deallocate(jvmti, method->lines);
}

uint32_t java_method_line(const struct java_method *method, jint bytecode_index)
{
    // A method's entry has the index -1. The table is in no particular order.
    jlocation location = bytecode_index < 0 ? 0 : bytecode_index;
    const jvmtiLineNumberEntry *best = NULL;
    for (jint i = 0; i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= location &&
            (!best || entry->start_location > best->start_location))
            best = entry;
    }
    return best ? (uint32_t)best->line_number : 0;
}
