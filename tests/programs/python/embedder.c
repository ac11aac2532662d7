// Runs a script through libpython, from a program that has Python's name nowhere.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count > 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) {
        fputs("usage: embedder LIBPYTHON SCRIPT...\n", stderr);
        return 2;
    }
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
    arguments[1] = arguments[0];
    return run(count - 1, arguments + 1) != 0;
}
