// What tracing needs to know of a processor. Each architecture has one file, and only the host's
// is compiled. A `tid` is a thread of ours that is in a ptrace stop.
#pragma once

#include "binary/disasm/disassemble.h"

#include <signal.h>

#if defined(__x86_64__) || defined(__aarch64__)
#define ARCH_CAN_TRACE 1
#else
#define ARCH_CAN_TRACE 0
#endif

enum { MAX_REGISTERS = 33, HARDWARE_BREAKPOINTS = 4, MAX_TRAP_BYTES = 4, MAX_RUN_EXITS = 2 };

struct registers {
    uint64_t pc, sp;
    uint64_t link;           // 0 without a link register
    uint64_t thread_pointer; // 0 unless `with_thread_pointer`
    uint64_t by_perf_number[MAX_REGISTERS];
};

struct trace_arch {
    uint8_t trap[MAX_TRAP_BYTES]; // the instruction of a software breakpoint
    uint8_t trap_bytes;
    uint8_t trap_skid;               // how far past it the thread stops
    uint8_t step_codes;              // a bit for each si_code of the SIGTRAP that ends a step
    bool has_link_register;          // a call pushes nothing
    bool passes_hardware_breakpoint; // a thread that is resumed at one does not hit it again
};

extern const struct trace_arch trace_arch;

// False if the thread is gone, or runs a 32-bit program.
bool arch_read_registers(pid_t tid, bool with_thread_pointer, struct registers *ret);
void arch_set_pc(pid_t tid, uint64_t pc);
// Replaces all of the thread's hardware breakpoints. False if the machine has too few.
bool arch_set_breakpoints(pid_t tid, const uint64_t *addresses, size_t count);
// Some waits, such as epoll_wait, fail with EINTR whenever their thread is stopped. Makes the
// kernel repeat one instead, unless a signal handler runs first.
void arch_repeat_broken_wait(pid_t tid);

// The instructions at a thread's pc.
struct code_window {
    uint64_t address;
    size_t size;
    uint8_t bytes[64];
};

enum step_method {
    STEP_SINGLE,
    STEP_SYSTEM_CALL,
    STEP_RUN, // single steps would take too long or never succeed, so it runs to one of `exits`
};

struct step_plan {
    enum step_method method;
    bool exposes_stepping;  // call `arch_hide_stepping` afterwards
    bool disturbs_stepping; // the kernel must be made to end stepping before the next step
    size_t exit_count;
    struct {
        uint64_t address;
        uint64_t last; // the last instruction that has run by then
    } exits[MAX_RUN_EXITS];
};

// `first` is the window's first instruction.
struct step_plan arch_plan_step(const struct code_window *code, const struct instruction *first);
void arch_hide_stepping(pid_t tid, const struct registers *registers);

// Works out what libc's __errno_location, which is `code`, would add to the thread pointer.
bool arch_errno_offset(pid_t tid, const struct code_window *code, uint64_t *ret);
