#include "binary/debuginfod.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdlib.h>

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!id->size || !servers || !*servers)
        return NULL;
    // It brings in curl and a TLS library, which take long to load and cannot be unloaded.
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_end) *end = dlsym(library, "debuginfod_end");
    __typeof__(debuginfod_find_debuginfo) *find =
        dlsym(library, part == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
                                                     : "debuginfod_find_debuginfo");
    debuginfod_client *client = begin && end && find ? begin() : NULL;
    char *path = NULL;
    if (client) {
        int fd = find(client, id->bytes, id->size, &path);
        close_descriptor(&fd);
        end(client);
    }
    dlclose(library);
    return path;
}
