#include "store/memory_file.h"

#include "base/memory.h"

#include <stdio.h>
#include <sys/mman.h>

bool memory_file_create(struct memory_file *file, struct error *err)
{
    file->fd = memfd_create("jitsight.data", MFD_CLOEXEC);
    if (file->fd < 0)
        return fail_os(err, "cannot keep a recording in memory");
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
    return true;
}

void memory_file_close(struct memory_file *file)
{
    close_descriptor(&file->fd);
}
