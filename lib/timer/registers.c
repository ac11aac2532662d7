// A signal's context in perf's numbering of registers.
#include "timer/capture.h"

#if defined(__x86_64__) || defined(__i386__)

enum { PERF_SP = 7, PERF_IP = 8 };

static void read_registers(const mcontext_t *machine, uint64_t *ret)
{
#ifdef __x86_64__
    static const uint8_t places[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX,       REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_RIP, [16] = REG_R8, REG_R9,  REG_R10,
                                     REG_R11, REG_R12, REG_R13, REG_R14,       REG_R15};
#else
    static const uint8_t places[] = {REG_EAX, REG_EBX, REG_ECX, REG_EDX, REG_ESI,
                                     REG_EDI, REG_EBP, REG_ESP, REG_EIP};
#endif
    for (size_t i = 0; i < sizeof places; i++)
        ret[i] = (uintptr_t)machine->gregs[places[i]];
}

#elif defined(__aarch64__)

enum { PERF_SP = 31, PERF_IP = 32 };

static void read_registers(const mcontext_t *machine, uint64_t *ret)
{
    for (size_t i = 0; i < PERF_SP; i++)
        ret[i] = machine->regs[i];
    ret[PERF_SP] = machine->sp;
    ret[PERF_IP] = machine->pc;
}

#elif defined(__arm__)

enum { PERF_SP = 13, PERF_IP = 15 };

static void read_registers(const mcontext_t *machine, uint64_t *ret)
{
    const char *first = (const char *)machine + offsetof(mcontext_t, arm_r0);
    for (size_t i = 0; i <= PERF_IP; i++)
        ret[i] = ((const unsigned long *)first)[i];
}

#else
#error "the timer does not know this architecture's registers"
#endif

uintptr_t capture_registers(const ucontext_t *context, struct timer_state *ret)
{
    read_registers(&context->uc_mcontext, ret->registers);
    ret->ip = ret->registers[PERF_IP];
    return (uintptr_t)ret->registers[PERF_SP];
}
