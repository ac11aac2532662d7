#include "trace/arch.h"

#ifdef __x86_64__

#include "base/cursor.h"
#include "trace/remote.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/user.h>

enum { CODE_SEGMENT_64 = 0x33, DEBUG_CONTROL = 7, TRAP_FLAG = 0x100, RESTART_UNLESS_HANDLED = 514 };

const struct trace_arch trace_arch = {.trap = {0xcc},
                                      .trap_bytes = 1,
                                      .trap_skid = 1,
                                      .step_codes =
                                          1 << TRAP_TRACE | 1 << TRAP_BRKPT | 1 << TRAP_UNK,
                                      .passes_hardware_breakpoint = true};

static bool read_user_registers(pid_t tid, struct user_regs_struct *ret)
{
    return ptrace_into(PTRACE_GETREGS, tid, 0, ret) && ret->cs == CODE_SEGMENT_64;
}

bool arch_read_registers(pid_t tid, bool with_thread_pointer, struct registers *ret)
{
    struct user_regs_struct r;
    if (!read_user_registers(tid, &r))
        return false;
    *ret = (struct registers){.pc = r.rip,
                              .sp = r.rsp,
                              .thread_pointer = with_thread_pointer ? r.fs_base : 0,
                              .by_perf_number = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp,
                                                 r.rsp, r.rip, [16] = r.r8, r.r9, r.r10, r.r11,
                                                 r.r12, r.r13, r.r14, r.r15}};
    return true;
}

void arch_set_pc(pid_t tid, uint64_t pc)
{
    ptrace_with(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), pc);
}

static bool set_debug_register(pid_t tid, size_t number, uint64_t value)
{
    return ptrace_with(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + 8 * number, value);
}

bool arch_set_breakpoints(pid_t tid, const uint64_t *addresses, size_t count)
{
    uint64_t control = 0;
    for (size_t i = 0; i < count; i++) {
        if (!set_debug_register(tid, i, addresses[i]))
            return false;
        control |= 1u << 2 * i; // enabled, on execution
    }
    return set_debug_register(tid, DEBUG_CONTROL, control);
}

void arch_repeat_broken_wait(pid_t tid)
{
    // As signal(7) lists them. Calls on sockets are among them if the socket has a timeout.
    static const uint64_t waits[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_accept,       SYS_accept4,         SYS_read,
        SYS_recvfrom,   SYS_recvmsg,      SYS_write,        SYS_sendto,          SYS_sendmsg};
    struct user_regs_struct r;
    if (!read_user_registers(tid, &r) || r.rax != (uint64_t)-EINTR)
        return;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (r.orig_rax == waits[i])
            ptrace_with(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
                        (uint64_t)-RESTART_UNLESS_HANDLED);
}

static bool is_string_operation(uint8_t opcode)
{
    return (opcode >= 0xa4 && opcode <= 0xa7) || (opcode >= 0xaa && opcode <= 0xaf);
}

struct step_plan arch_plan_step(const struct code_window *code, const struct instruction *first)
{
    enum { PUSHF = 0x9c, POPF = 0x9d, REPNE = 0xf2, REP = 0xf3 };
    static const uint8_t syscall[] = {0x0f, 0x05};
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3";
    if (first->size == sizeof syscall && memcmp(code->bytes, syscall, sizeof syscall) == 0)
        return (struct step_plan){.method = STEP_SYSTEM_CALL};
    const uint8_t *opcode = code->bytes, *last = code->bytes + first->size - 1;
    bool repeats = false;
    for (; opcode < last && ((*opcode && strchr(prefixes, *opcode)) || *opcode >> 4 == 4); opcode++)
        repeats |= *opcode == REP || *opcode == REPNE;
    if (repeats && is_string_operation(*opcode))
        return (struct step_plan){.method = STEP_RUN,
                                  .exit_count = 1,
                                  .exits = {{code->address + first->size, code->address}}};
    // After popf the kernel takes its own trap flag for the program's, and would leave it set.
    return (struct step_plan){.method = STEP_SINGLE,
                              .exposes_stepping = *opcode == PUSHF,
                              .disturbs_stepping = *opcode == POPF};
}

// pushf has saved the trap flag, and a later popf would set it for good.
void arch_hide_stepping(pid_t tid, const struct registers *registers)
{
    uint16_t flags;
    if (!remote_read_all(tid, registers->sp, &flags, sizeof flags))
        return;
    flags &= (uint16_t)~TRAP_FLAG;
    remote_patch(tid, registers->sp, &flags, sizeof flags);
}

static bool take_bytes(struct cursor *c, const char *bytes, size_t size)
{
    return cursor_left(c) >= size && memcmp(c->data + c->pos, bytes, size) == 0 &&
           cursor_take(c, size);
}

#define TAKE(c, literal) take_bytes(c, literal, sizeof(literal) - 1)

// The function adds up the thread pointer and a constant, or a word of the GOT.
bool arch_errno_offset(pid_t tid, const struct code_window *code, uint64_t *ret)
{
    struct cursor c = cursor_over(code->bytes, code->size, false);
    bool has_thread_pointer = false;
    *ret = 0;
    while (!TAKE(&c, "\xc3")) {
        if (TAKE(&c, "\x64\x48\x03\x04\x25\0\0\0\0") || // add rax, fs:0
            TAKE(&c, "\x64\x48\x8b\x04\x25\0\0\0\0")) { // mov rax, fs:0
            has_thread_pointer = true;
        } else if (TAKE(&c, "\x48\x8b\x05") || TAKE(&c, "\x48\x03\x05")) { // mov, add rax, [rip+N]
            uint64_t distance = (uint64_t)(int32_t)cursor_u32(&c);
            if (!remote_read_all(tid, code->address + c.pos + distance, ret, sizeof *ret))
                return false;
        } else if (TAKE(&c, "\x48\xc7\xc0") || TAKE(&c, "\x48\x05")) { // mov, add rax, N
            *ret = (uint64_t)(int32_t)cursor_u32(&c);
        } else if (TAKE(&c, "\x48\x83\xc0")) { // add rax, N
            *ret = (uint64_t)(int8_t)cursor_u8(&c);
        } else if (!TAKE(&c, "\xf3\x0f\x1e\xfa") && !TAKE(&c, "\x55") && // endbr64, push rbp
                   !TAKE(&c, "\x48\x89\xe5") && !TAKE(&c, "\x5d")) {     // mov rbp, rsp; pop rbp
            return false;
        }
    }
    return has_thread_pointer;
}

#endif
