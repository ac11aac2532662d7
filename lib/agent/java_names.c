#include "java_names.h"

#include <stdio.h>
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

// A class's name may hold a parenthesis, as those that Kotlin makes in tests do.
static const char *end_of_parameters(const char *descriptor)
{
    for (const char *at = descriptor; *at; at += *at != '\0') {
        if (*at == ')')
            return at;
        if (*at == 'L')
            at += strcspn(at, ";");
    }
    return NULL;
}

// descriptor = "(" type* ")" type
char *java_method_name(const char *class_type, const char *name, const char *descriptor)
{
    const char *close = end_of_parameters(descriptor);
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
char *java_source_path(const char *class_type, const char *source_name)
{
    const char *slash = strrchr(class_type, '/');
    int package_length = slash ? (int)(slash - class_type) : 0;
    char *path;
    return asprintf(&path, "%.*s%s", package_length, class_type + 1, source_name) < 0 ? NULL : path;
}
