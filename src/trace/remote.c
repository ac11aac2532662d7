#include "trace/remote.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool ptrace_with(enum __ptrace_request request, pid_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, tid, (uintptr_t)address, (uintptr_t)data) >= 0;
}

bool ptrace_into(enum __ptrace_request request, pid_t tid, uint64_t address, void *ret)
{
    return syscall(SYS_ptrace, request, tid, (uintptr_t)address, ret) >= 0;
}

struct code_window remote_code(pid_t tid, uint64_t address)
{
    struct code_window code = {.address = address};
    code.size = remote_read(tid, address, code.bytes, sizeof code.bytes);
    // Only ptrace itself reads code that is executable and no more.
    for (long word; code.size < INSTRUCTION_MAX_BYTES &&
                    ptrace_into(PTRACE_PEEKTEXT, tid, address + code.size, &word);
         code.size += sizeof word)
        memcpy(code.bytes + code.size, &word, sizeof word);
    return code;
}

bool remote_patch(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    unsigned long word;
    uint64_t offset = address % sizeof word;
    if (offset + size > sizeof word || !ptrace_into(PTRACE_PEEKTEXT, tid, address - offset, &word))
        return false;
    memcpy((uint8_t *)&word + offset, bytes, size);
    return ptrace_with(PTRACE_POKETEXT, tid, address - offset, word);
}
