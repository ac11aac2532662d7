// Lets the program link on processors where it refuses to trace.
#include "trace/arch.h"

#if !ARCH_CAN_TRACE

const struct trace_arch trace_arch = {0};

bool arch_read_registers(pid_t tid, bool with_thread_pointer, struct registers *ret)
{
    (void)tid, (void)with_thread_pointer, (void)ret;
    return false;
}

void arch_set_pc(pid_t tid, uint64_t pc)
{
    (void)tid, (void)pc;
}

bool arch_set_breakpoints(pid_t tid, const uint64_t *addresses, size_t count)
{
    (void)tid, (void)addresses, (void)count;
    return false;
}

void arch_repeat_broken_wait(pid_t tid)
{
    (void)tid;
}

struct step_plan arch_plan_step(const struct code_window *code, const struct instruction *first)
{
    (void)code, (void)first;
    return (struct step_plan){0};
}

void arch_hide_stepping(pid_t tid, const struct registers *registers)
{
    (void)tid, (void)registers;
}

bool arch_errno_offset(pid_t tid, const struct code_window *code, uint64_t *ret)
{
    (void)tid, (void)code, (void)ret;
    return false;
}

#endif
