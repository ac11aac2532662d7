#include "java_names.h"

#include <stdbool.h>
#include <stdint.h>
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

char *java_type_name(const char *type)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    print_type(out, type);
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

static bool is_surrogate(const uint8_t *at, uint8_t half)
{
    return at[0] == 0xed && (at[1] & 0xf0) == half && (at[2] & 0xc0) == 0x80;
}

char *java_make_utf8(char *text)
{
    char *out = text;
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        if (!is_surrogate(at, 0xa0) || !is_surrogate(at + 3, 0xb0)) {
            *out++ = (char)*at++;
            continue;
        }
        uint32_t point = 0x10000 + ((at[1] & 0xfu) << 16 | (at[2] & 0x3fu) << 10 |
                                    (at[4] & 0xfu) << 6 | (at[5] & 0x3fu));
        *out++ = (char)(0xf0 | point >> 18);
        for (int shift = 12; shift >= 0; shift -= 6)
            *out++ = (char)(0x80 | (point >> shift & 0x3f));
        at += 6;
    }
    *out = '\0';
    return text;
}
