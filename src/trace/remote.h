// The memory of a traced thread. Nothing that is read there can be trusted.
#pragma once

#include "os/remote_memory.h"
#include "trace/arch.h"

#include <sys/ptrace.h>

// ptrace with numbers for arguments, or with a place for its result. Both set errno on failure.
bool ptrace_with(enum __ptrace_request request, pid_t tid, uint64_t address, uint64_t data);
bool ptrace_into(enum __ptrace_request request, pid_t tid, uint64_t address, void *ret);

struct code_window remote_code(pid_t tid, uint64_t address);
// Writes within one aligned word, even to read-only code. The thread must be stopped.
bool remote_patch(pid_t tid, uint64_t address, const void *bytes, size_t size);
