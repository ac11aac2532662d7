#include "record/trace/remote.h"

#include "base/text.h"
#include "record/proc_listing.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool ptrace_with(enum __ptrace_request request, pid_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, tid, (uintptr_t)address, (uintptr_t)data) >= 0;
}

bool ptrace_into(enum __ptrace_request request, pid_t tid, uint64_t address, void *ret)
{
    return syscall(SYS_ptrace, request, tid, (uintptr_t)address, ret) >= 0;
}

size_t remote_read(pid_t tid, uint64_t address, void *ret, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced here
    struct iovec ours = {ret, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

bool remote_read_all(pid_t tid, uint64_t address, void *ret, size_t size)
{
    return remote_read(tid, address, ret, size) == size;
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

static uint64_t status_field(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

bool remote_read_status(pid_t tid, struct remote_status *ret)
{

    CLEANUP(buffer_free) struct buffer file = {0};
    if (!proc_read((uint32_t)tid, "status", &file))
        return false;
    const char *text = buffer_text(&file);
    *ret = (struct remote_status){.pid = (pid_t)status_field(text, "\nTgid:", 10),
                                  .parent = (pid_t)status_field(text, "\nPPid:", 10),
                                  .tracer = (pid_t)status_field(text, "\nTracerPid:", 10),
                                  .caught = status_field(text, "\nSigCgt:", 16),
                                  .ignored = status_field(text, "\nSigIgn:", 16),
                                  .has_seccomp_filter = status_field(text, "\nSeccomp:", 10) != 0};
    const char *name = after_prefix(text, "Name:\t");
    if (name)
        memcpy(ret->name, name, MIN(strcspn(name, "\n"), sizeof ret->name - 1));
    return true;
}
