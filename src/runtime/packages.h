// Which npm package, Java or Python package, gem or assembly a function is in.
#pragma once

#include "space/runtime.h"

struct package_finder; // One thread at a time.

struct package_finder *package_finder_create(void);
void package_finder_destroy(struct package_finder *finder);

// The part of a file's path or of a signature that names the package. All zeros if none does.
struct slice find_package(const struct package_finder *finder, const char *text);
// The same for native code, where its language puts the package into the symbol.
struct slice package_of_symbol(const char *symbol, const char *file);
