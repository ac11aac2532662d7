#include "trace/arch.h"

#ifdef __aarch64__

#include "base/cursor.h"
#include "trace/remote.h"

#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { INSTRUCTION_BYTES = 4, LINK = 30, PERF_SP = 31, PERF_PC = 32 };

const struct trace_arch trace_arch = {.trap = {0x00, 0x00, 0x20, 0xd4},
                                      .trap_bytes = INSTRUCTION_BYTES,
                                      .step_codes = 1 << TRAP_TRACE | 1 << TRAP_UNK,
                                      .has_link_register = true};

// A 32-bit program's registers take fewer bytes.
static bool transfer(enum __ptrace_request request, pid_t tid, uint64_t set, void *data,
                     size_t size)
{
    struct iovec place = {data, size};
    return ptrace_into(request, tid, set, &place) && place.iov_len == size;
}

bool arch_read_registers(pid_t tid, bool with_thread_pointer, struct registers *ret)
{
    struct user_regs_struct r;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return false;
    *ret = (struct registers){.pc = r.pc,
                              .sp = r.sp,
                              .link = r.regs[LINK],
                              .by_perf_number = {[PERF_SP] = r.sp, [PERF_PC] = r.pc}};
    memcpy(ret->by_perf_number, r.regs, sizeof r.regs);
    return !with_thread_pointer || transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &ret->thread_pointer,
                                            sizeof ret->thread_pointer);
}

void arch_set_pc(pid_t tid, uint64_t pc)
{
    struct user_regs_struct r;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return;
    r.pc = pc;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
}

bool arch_set_breakpoints(pid_t tid, const uint64_t *addresses, size_t count)
{
    enum { ALL_FOUR_BYTES = 0xf << 5, IN_USER_MODE = 2 << 1, ENABLED = 1 };
    struct {
        uint32_t info, padding; // the low byte of `info` counts the slots
        struct {
            uint64_t address;
            uint32_t control, padding;
        } slots[HARDWARE_BREAKPOINTS];
    } state = {0};
    size_t header_bytes = sizeof state - sizeof state.slots;
    if (!transfer(PTRACE_GETREGSET, tid, NT_ARM_HW_BREAK, &state, header_bytes))
        return false;
    size_t slot_count = MIN(state.info & 0xff, (uint32_t)HARDWARE_BREAKPOINTS);
    for (size_t i = 0; i < slot_count; i++) {
        state.slots[i].address = i < count ? addresses[i] : 0;
        state.slots[i].control = ALL_FOUR_BYTES | IN_USER_MODE | (i < count ? ENABLED : 0);
    }
    return count <= slot_count && transfer(PTRACE_SETREGSET, tid, NT_ARM_HW_BREAK, &state,
                                           header_bytes + slot_count * sizeof *state.slots);
}

// The call's first argument has been overwritten by its result, so it cannot be repeated.
void arch_repeat_broken_wait(pid_t tid)
{
    (void)tid;
}

static uint32_t word_of(const struct code_window *code, size_t offset)
{
    return load_u32(code->bytes + offset, HOST_IS_BIG_ENDIAN);
}

static uint64_t field(uint32_t word, unsigned first, unsigned bits)
{
    return word >> first & ((1u << bits) - 1);
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

// A step between an exclusive load and its store makes the store fail, every time.
static struct step_plan plan_exclusive_pair(const struct code_window *code)
{
    struct step_plan plan = {.method = STEP_RUN};
    for (size_t at = INSTRUCTION_BYTES; at + INSTRUCTION_BYTES <= code->size;
         at += INSTRUCTION_BYTES) {
        uint32_t word = word_of(code, at);
        bool is_store = (word & 0x3fc00000) == 0x08000000;
        bool is_branch = (word & 0xff000010) == 0x54000000 || // b.cond
                         (word & 0x7e000000) == 0x34000000;   // cbz, cbnz
        if (!is_store && !is_branch)
            continue;
        if (plan.exit_count == MAX_RUN_EXITS)
            break;
        uint64_t distance = is_store ? 1 : sign_extend(field(word, 5, 19), 19);
        plan.exits[plan.exit_count].last = code->address + at;
        plan.exits[plan.exit_count++].address = code->address + at + INSTRUCTION_BYTES * distance;
        if (is_store)
            return plan;
    }
    return (struct step_plan){.method = STEP_SINGLE};
}

struct step_plan arch_plan_step(const struct code_window *code, const struct instruction *first)
{
    (void)first;
    uint32_t word = word_of(code, 0);
    if ((word & 0xffe0001f) == 0xd4000001) // svc
        return (struct step_plan){.method = STEP_SYSTEM_CALL};
    if ((word & 0x3fc00000) == 0x08400000) // ldxr, ldaxr, ldxp
        return plan_exclusive_pair(code);
    return (struct step_plan){.method = STEP_SINGLE};
}

// No instruction can see that it is being stepped.
void arch_hide_stepping(pid_t tid, const struct registers *registers)
{
    (void)tid, (void)registers;
}

// Runs the few instructions that the function consists of, with a thread pointer of zero.
bool arch_errno_offset(pid_t tid, const struct code_window *code, uint64_t *ret)
{
    uint64_t x[32] = {0};
    bool has_thread_pointer = false;
    for (size_t at = 0; at + INSTRUCTION_BYTES <= code->size; at += INSTRUCTION_BYTES) {
        uint32_t word = word_of(code, at);
        uint64_t *result = &x[field(word, 0, 5)], operand = x[field(word, 5, 5)];
        uint64_t constant = field(word, 10, 12) << 12 * field(word, 22, 1);
        if (word == 0xd65f03c0) { // ret
            *ret = x[0];
            return has_thread_pointer;
        }
        if ((word & 0xffffffe0) == 0xd53bd040) { // mrs tpidr_el0
            *result = 0;
            has_thread_pointer = true;
        } else if ((word & 0x9f000000) == 0x90000000) { // adrp
            uint64_t pages = sign_extend(field(word, 5, 19) << 2 | field(word, 29, 2), 21);
            *result = (((code->address + at) >> 12) + pages) << 12;
        } else if ((word & 0xffc00000) == 0xf9400000) { // ldr
            if (!remote_read_all(tid, operand + 8 * field(word, 10, 12), result, sizeof *result))
                return false;
        } else if ((word & 0xbf800000) == 0x91000000) { // add, sub a constant
            *result = field(word, 30, 1) ? operand - constant : operand + constant;
        } else if ((word & 0xffe0fc00) == 0x8b000000) { // add a register
            *result = operand + x[field(word, 16, 5)];
        } else if ((word & 0xdf800000) == 0xd2800000) { // movz, movk
            uint64_t kept = field(word, 29, 1) ? *result : 0;
            *result = kept | field(word, 5, 16) << 16 * field(word, 21, 2);
        } else if ((word & 0xfffff01f) != 0xd503201f) { // a hint, such as bti
            return false;
        }
    }
    return false;
}

#endif
