#include "java_method.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const primitive_names[128] = {
    ['B'] = "byte", ['C'] = "char",  ['D'] = "double", ['F'] = "float",   ['I'] = "int",
    ['J'] = "long", ['S'] = "short", ['V'] = "void",   ['Z'] = "boolean",
};

// Returns what follows the name's semicolon. The dot before a hidden class's suffix is a slash in
// Java's own spelling.
static const char *print_class(FILE *out, const char *name)
{
    for (; *name && *name != ';'; name++)
        fputc(*name == '/' ? '.' : *name == '.' ? '/' : *name, out);
    return *name ? name + 1 : name;
}

// type = "["* (primitive | "L" class ";"). Returns what follows it.
static const char *print_type(FILE *out, const char *type)
{
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    if (*type == 'L') {
        type = print_class(out, type + 1);
    } else if (*type) {
        const char *name = primitive_names[*type++ & 0x7f];
        fputs(name ? name : "?", out);
    }
    while (dimensions--)
        fputs("[]", out);
    return type;
}

// descriptor = "(" type* ")" type
static char *format_name(const char *class_type, const char *name, const char *descriptor)
{
    const char *close = strrchr(descriptor, ')');
    char *text = NULL;
    size_t size;
    FILE *out = close ? open_memstream(&text, &size) : NULL;
    if (!out)
        return NULL;
    print_type(out, close + 1);
    fputc(' ', out);
    print_type(out, class_type);
    fprintf(out, ".%s(", name);
    for (const char *type = descriptor + 1; type < close; type = print_type(out, type))
        fputs(type == descriptor + 1 ? "" : ", ", out);
    fputc(')', out);
    fclose(out);
    return text;
}

// A class file knows only the base name of its source, so the package stands for the folder.
static char *format_file(const char *class_type, const char *source_name)
{
    const char *slash = strrchr(class_type, '/');
    int package_length = slash ? (int)(slash - class_type) : 0;
    char *path;
    return asprintf(&path, "%.*s%s", package_length, class_type + 1, source_name) < 0 ? NULL : path;
}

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
        ret->name = format_name(class_type, name, descriptor);
    if (ret->name && class_type && !(*jvmti)->GetSourceFileName(jvmti, owner, &source_name))
        ret->file = format_file(class_type, source_name);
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
