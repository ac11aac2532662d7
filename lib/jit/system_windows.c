// Paths are UTF-8. There is no fork here, and no way to announce a file to a profiler.
#ifdef _WIN32

#include "system.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <windows.h>

enum { FOLDER_ATTEMPTS = 100 };

static void *_Atomic process_memory;
static SRWLOCK lock = SRWLOCK_INIT;
static _Atomic DWORD lock_holder;

static int last_error(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
        return EACCES;
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
        return ENOMEM;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    default:
        return EIO;
    }
}

static bool widen(const char *text, wchar_t ret[SYS_PATH_BYTES])
{
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, ret, SYS_PATH_BYTES) != 0;
}

static bool narrow(const wchar_t *text, char ret[SYS_PATH_BYTES])
{
    return WideCharToMultiByte(CP_UTF8, 0, text, -1, ret, SYS_PATH_BYTES, NULL, NULL) != 0;
}

// The library reads one variable here, so threads that race write the same bytes.
const char *jitsight_sys_environment(const char *name)
{
    static char value[SYS_PATH_BYTES];
    wchar_t wide_name[SYS_PATH_BYTES], wide_value[SYS_PATH_BYTES];
    DWORD length =
        widen(name, wide_name) ? GetEnvironmentVariableW(wide_name, wide_value, SYS_PATH_BYTES) : 0;
    return length && length < SYS_PATH_BYTES && narrow(wide_value, value) ? value : NULL;
}

enum sys_clock jitsight_sys_choose_clock(void)
{
    return SYS_CLOCK_QPC;
}

uint64_t jitsight_sys_time(enum sys_clock clock)
{
    (void)clock;
    LARGE_INTEGER ticks;
    QueryPerformanceCounter(&ticks);
    return (uint64_t)ticks.QuadPart;
}

uint32_t jitsight_sys_process_id(void)
{
    return GetCurrentProcessId();
}

uint32_t jitsight_sys_thread_id(void)
{
    return GetCurrentThreadId();
}

void *jitsight_sys_allocate(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void jitsight_sys_release(void *memory, size_t size)
{
    (void)size;
    if (memory)
        VirtualFree(memory, 0, MEM_RELEASE);
}

void *jitsight_sys_process_memory(size_t size)
{
    if (!process_memory) {
        void *memory = jitsight_sys_allocate(size), *absent = NULL;
        if (!atomic_compare_exchange_strong(&process_memory, &absent, memory))
            jitsight_sys_release(memory, size);
    }
    return process_memory;
}

bool jitsight_sys_lock(void)
{
    if (lock_holder == GetCurrentThreadId())
        return false;
    AcquireSRWLockExclusive(&lock);
    lock_holder = GetCurrentThreadId();
    return true;
}

void jitsight_sys_unlock(void)
{
    lock_holder = 0;
    ReleaseSRWLockExclusive(&lock);
}

int jitsight_sys_resolve_folder(const char *path, char ret[SYS_PATH_BYTES])
{
    wchar_t given[SYS_PATH_BYTES], full[SYS_PATH_BYTES];
    DWORD length = widen(path, given) ? GetFullPathNameW(given, SYS_PATH_BYTES, full, NULL) : 0;
    if (length >= SYS_PATH_BYTES)
        return ENAMETOOLONG;
    DWORD attributes = length ? GetFileAttributesW(full) : INVALID_FILE_ATTRIBUTES;
    if (attributes == INVALID_FILE_ATTRIBUTES || !narrow(full, ret))
        return last_error();
    return attributes & FILE_ATTRIBUTE_DIRECTORY ? 0 : ENOTDIR;
}

// It inherits the parent's access rights.
int jitsight_sys_make_private_folder(const char *parent, char ret[SYS_PATH_BYTES])
{
    int error = EEXIST;
    for (unsigned attempt = 0; error == EEXIST && attempt < FOLDER_ATTEMPTS; attempt++) {
        unsigned number = ((unsigned)jitsight_sys_time(SYS_CLOCK_QPC) + attempt) & 0xffffff;
        if (snprintf(ret, SYS_PATH_BYTES, "%s\\jitsight-%06x", parent, number) >= SYS_PATH_BYTES)
            return ENAMETOOLONG;
        wchar_t path[SYS_PATH_BYTES];
        error = widen(ret, path) && CreateDirectoryW(path, NULL) ? 0 : last_error();
    }
    return error;
}

int jitsight_sys_file_create(struct sys_file *file, const char *folder, const char *prefix,
                             const char *suffix, const void *header, size_t header_size)
{
    char path[SYS_PATH_BYTES];
    wchar_t wide_path[SYS_PATH_BYTES];
    if (snprintf(path, sizeof path, "%s\\%s-%lu.%s", folder, prefix, GetCurrentProcessId(),
                 suffix) >= SYS_PATH_BYTES)
        return ENAMETOOLONG;
    if (!widen(path, wide_path))
        return last_error();
    HANDLE handle =
        CreateFileW(wide_path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE,
                    NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (handle == INVALID_HANDLE_VALUE)
        return last_error();
    *file = (struct sys_file){.is_open = true, .handle = (intptr_t)handle};
    int error = jitsight_sys_file_append(file, header, header_size);
    if (error)
        jitsight_sys_file_close(file);
    return error;
}

int jitsight_sys_file_append(struct sys_file *file, const void *data, size_t size)
{
    DWORD written = 0;
    if (!WriteFile((HANDLE)file->handle, data, (DWORD)size, &written, NULL))
        return last_error();
    file->size += written;
    return written == size ? 0 : ENOSPC;
}

// A mapping that is larger than its file extends it, and takes the space.
int jitsight_sys_file_map(struct sys_file *file, uint64_t offset, size_t size, void **ret)
{
    uint64_t end = offset + size;
    HANDLE mapping = CreateFileMappingW((HANDLE)file->handle, NULL, PAGE_READWRITE,
                                        (DWORD)(end >> 32), (DWORD)end, NULL);
    if (!mapping)
        return last_error();
    *ret = MapViewOfFile(mapping, FILE_MAP_WRITE, (DWORD)(offset >> 32), (DWORD)offset, size);
    int error = *ret ? 0 : last_error();
    CloseHandle(mapping);
    return error;
}

void jitsight_sys_file_close(struct sys_file *file)
{
    if (file->is_open)
        CloseHandle((HANDLE)file->handle);
    *file = (struct sys_file){0};
}

void jitsight_sys_file_forget(struct sys_file *file)
{
    jitsight_sys_file_close(file);
}

#endif
