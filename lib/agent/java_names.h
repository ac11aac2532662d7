// From the spelling of a class file to that of Java source. The caller frees each new string.
#pragma once

// "int pkg.Class.method(long, java.lang.String[])". NULL if the descriptor is none, or memory is
// short.
char *java_method_name(const char *class_type, const char *name, const char *descriptor);
// "java.lang.String[]". NULL if memory is short.
char *java_type_name(const char *type);
// "pkg/Class.java". NULL if memory is short.
char *java_source_path(const char *class_type, const char *source_name);
// The JVM's "modified UTF-8" has two surrogates for a letter above U+FFFF. Mends them in place.
char *java_make_utf8(char *text);
