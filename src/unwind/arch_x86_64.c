#include "unwind/x86_code.h"

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

// Within the ucontext, which is on top of the stack once a handler has returned.
enum { CONTEXT_RBP = 120, CONTEXT_RBX = 128, CONTEXT_RSP = 160, CONTEXT_RIP = 168 };

static const struct x86_mode mode = {
    .arch = &arch_x86_64,
    .numbers = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15},
};

static bool is_signal_return(struct code_reader *code, uint64_t address)
{
    // mov $15, %rax; syscall
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint8_t bytes[sizeof sigreturn];
    return code_read_all(code, address, sizeof bytes, bytes) &&
           memcmp(bytes, sigreturn, sizeof bytes) == 0;
}

static struct unwind_rule inspect(struct code_reader *code, uint64_t address, bool is_exact)
{
    static const struct unwind_rule signal_rule = {
        .cfa = FORMULA_AT(RSP, CONTEXT_RSP),
        .return_address = FORMULA_AT(RSP, CONTEXT_RIP),
        .tracked = {FORMULA_AT(RSP, CONTEXT_RBP), FORMULA_AT(RSP, CONTEXT_RBX)},
        .kind = RULE_SIGNAL,
    };
    return is_signal_return(code, address) ? signal_rule
                                           : x86_inspect(&mode, code, address, is_exact);
}

static bool follows_call(struct code_reader *code, uint64_t address)
{
    return x86_follows_call(&mode, code, address);
}

static bool builds_frame(struct code_reader *code, uint64_t start)
{
    // push %rbp; mov %rsp, %rbp, which has two encodings. Guards may come before it.
    uint8_t head[128];
    size_t size = code->read(code, start, sizeof head, head);
    return memmem(head, size, "\x55\x48\x89\xe5", 4) || memmem(head, size, "\x55\x48\x8b\xec", 4);
}

static bool is_before_frame(struct code_reader *code, uint64_t start, uint64_t address)
{
    return x86_leaves_stack_alone(&mode, code, start, address);
}

static struct formula derive_frame_pointer(struct code_reader *code, uint64_t address)
{
    enum { MAX_FUNCTION_BYTES = 16 * 1024 };
    uint8_t before[3]; // mov %rsp, %rbp
    for (uint64_t start = address;
         address - start < MAX_FUNCTION_BYTES &&
         code_read_all(code, start - sizeof before, sizeof before, before);
         start--)
        if (memcmp(before, "\x48\x89\xe5", sizeof before) == 0)
            return x86_measure_frame(&mode, code, start, address);
    return formula_unknown();
}

const struct arch arch_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_bytes = 8,
    .address_mask = UINT64_MAX,
    .perf_mask = 0xff01ff,
    .sampled = {SAMPLED_AS(RAX), SAMPLED_AS(RBX), SAMPLED_AS(RCX), SAMPLED_AS(RDX), SAMPLED_AS(RSI),
                SAMPLED_AS(RDI), SAMPLED_AS(RBP), SAMPLED_AS(RSP),
                SAMPLED_AS(SAMPLED_PC), [16] = SAMPLED_AS(R8), SAMPLED_AS(R9), SAMPLED_AS(R10),
                SAMPLED_AS(R11), SAMPLED_AS(R12), SAMPLED_AS(R13), SAMPLED_AS(R14),
                SAMPLED_AS(R15)},
    .registers = {.tracked = {RBP, RBX}, .pc = RIP, .sp = RSP},
    .link = REGISTER_UNKNOWN,
    .frame_rules = {{
        .cfa = FORMULA_SUM(RBP, 16),
        .return_address = FORMULA_AT(RBP, 8),
        .tracked = {FORMULA_AT(RBP, 0), FORMULA_UNKNOWN},
        .kind = RULE_FRAME_POINTER,
    }},
    .kernel_walks_alike = true,
    .record_ends_frame = true,
    .entry_guess =
        {
            .cfa = FORMULA_SUM(RSP, 8),
            .return_address = FORMULA_AT(RSP, 0),
            .tracked = {FORMULA_SUM(RBP, 0), FORMULA_SUM(RBX, 0)},
            .kind = RULE_GUESS,
        },
    .follows_call = follows_call,
    .inspect = inspect,
    .builds_frame = builds_frame,
    .is_before_frame = is_before_frame,
    .derive_frame_pointer = derive_frame_pointer,
};
