#include "trace/crash_report.h"

#include "base/text.h"
#include "event/crash.h"
#include "event/place.h"
#include "profile/chain.h"
#include "trace/remote.h"
#include "trace/snapshot.h"
#include "unwind/unwinder.h"

#include <inttypes.h>

enum { STACK_COPY_BYTES = 8 << 20, PAGE_BYTES = 4096, MAX_GUARD_BYTES = 1 << 20, MAX_LINES = 200 };

struct examination {
    const struct crash *crash;
    pid_t pid;
    struct snapshot snapshot;
    struct unwinder *unwinder;
    uint8_t *stack;
    struct buffer texts[CRASH_FIELD_COUNT];
};

static void take_in_lineage(struct examination *exam)
{
    const struct crash *crash = exam->crash;
    for (size_t i = crash->lineage_count; i--;) {
        const struct image *image = &crash->lineage[i];
        struct space_event birth = {.change = SPACE_EXEC,
                                    .pid = (uint32_t)image->pid,
                                    .tid = (uint32_t)image->pid,
                                    .time_ns = image->start_ns,
                                    .name = ""};
        if (i + 1 < crash->lineage_count) {
            birth.change = SPACE_FORK;
            birth.parent.pid = birth.parent.tid = (uint32_t)image[1].pid;
        }
        snapshot_apply(&exam->snapshot, &birth);
        snapshot_read_mappings(&exam->snapshot, image->pid, image->start_ns);
    }
    live_read_files(exam->snapshot.live);
}

// How far above the address memory can be read; MAX_GUARD_BYTES or more if not nearby.
static size_t gap_above(pid_t tid, uint64_t address)
{
    size_t gap = 0;
    for (char byte; gap < MAX_GUARD_BYTES && !remote_read(tid, address + gap, &byte, 1);)
        gap += PAGE_BYTES - (address + gap) % PAGE_BYTES;
    return gap;
}

// After an overflow the stack pointer lies below the stack.
static size_t copy_stack(pid_t tid, uint64_t sp, uint8_t *ret)
{
    size_t gap = gap_above(tid, sp);
    if (gap >= MAX_GUARD_BYTES)
        return 0;
    memset(ret, 0, gap);
    return gap + remote_read(tid, sp + gap, ret + gap, STACK_COPY_BYTES - gap);
}

// The access was to the newest frame, which lies below the stack.
static bool is_overflow(const struct fault *fault)
{
    enum { MAX_PUSHED_BYTES = 512 };
    uint64_t address = (uintptr_t)fault->signal.si_addr, sp = fault->registers.sp;
    size_t gap = gap_above(fault->tid, sp);
    return fault->signal.si_signo == SIGSEGV && gap < MAX_GUARD_BYTES &&
           address + MAX_PUSHED_BYTES >= sp && address < sp + gap && gap_above(fault->tid, address);
}

static struct chain_walk unwind(struct examination *exam, const struct fault *fault)
{
    const struct registers *registers = &fault->registers;
    struct sample_event sample = {.time_ns = monotonic_now_ns(),
                                  .ip = registers->pc,
                                  .register_abi = REGISTERS_64,
                                  .register_mask = (UINT64_C(1) << MAX_REGISTERS) - 1,
                                  .registers = words_over(registers->by_perf_number, MAX_REGISTERS),
                                  .stack = exam->stack,
                                  .stack_bytes =
                                      (uint32_t)copy_stack(fault->tid, registers->sp, exam->stack)};
    const struct process *process =
        space_process(exam->snapshot.space, (uint32_t)exam->pid, sample.time_ns);
    return chain_begin(&sample, unwinder_walk(exam->unwinder, process, &sample));
}

static const struct fault *handled_fault_at(const struct crash *crash, uint64_t pc)
{
    for (size_t i = crash->handled_count; i--;)
        if (crash->handled[i].tid == crash->last.tid && crash->handled[i].registers.pc == pc)
            return &crash->handled[i];
    return NULL;
}

// The outermost fault whose handler is still running, or has raised it again and returned.
static const struct fault *original_fault(struct examination *exam)
{
    const struct fault *last = &exam->crash->last, *original = last;
    const struct fault *here = handled_fault_at(exam->crash, last->registers.pc);
    if (here && last->signal.si_code <= 0 && here->registers.sp == last->registers.sp)
        original = here;
    struct chain_walk walk = unwind(exam, last);
    for (chain_next(&walk); chain_next(&walk);) {
        const struct fault *outer =
            walk.is_return ? NULL : handled_fault_at(exam->crash, walk.address);
        original = outer ? outer : original;
    }
    return original;
}

static void put_frame(struct examination *exam, uint64_t address, bool is_return)
{
    struct place place = snapshot_place(&exam->snapshot, exam->pid, address, true);
    place.address += is_return;
    place.offset += is_return;
    CLEANUP(buffer_free) struct buffer line = {0};
    put_place(&line, &place);
    escape_text(&exam->texts[CRASH_STACK], buffer_text(&line));
    buffer_u8(&exam->texts[CRASH_STACK], '\n');
}

static void put_stack(struct examination *exam, const struct fault *fault)
{
    struct chain_walk walk = unwind(exam, fault);
    size_t count = 0;
    while (count <= MAX_LINES && chain_next(&walk))
        if (count++ < MAX_LINES)
            put_frame(exam, walk.address, walk.is_return);
    if (count > MAX_LINES || chain_end(walk.chain) != WALK_COMPLETE)
        buffer_append(&exam->texts[CRASH_STACK], "[truncated]\n");
}

static void put_instruction(struct buffer *ret, const struct fault *fault)
{
    struct disassembler *disassembler = disassembler_create(
        (struct disassembler_options){.architecture = architecture_of_host()}, NULL);
    // int3 is the one fault that is told of after its instruction.
    bool is_past = fault->signal.si_signo == SIGTRAP && fault->signal.si_code == SI_KERNEL;
    struct code_window code =
        remote_code(fault->tid, fault->registers.pc - (is_past ? trace_arch.trap_skid : 0));
    struct instruction instruction;
    buffer_format(ret, "0x%" PRIx64 ":", code.address);
    if (!code.size)
        buffer_append(ret, " no code is there");
    else if (disassembler &&
             disassemble(disassembler, code.bytes, code.size, code.address, &instruction))
        buffer_format(ret, " %s", instruction.text);
    else
        for (size_t i = 0; i < MIN(code.size, (size_t)8); i++)
            buffer_format(ret, " %02x", code.bytes[i]);
    disassembler_destroy(disassembler);
}

static void put_cause(struct examination *exam, const struct fault *fault)
{
    static const struct {
        int signal, code;
        const char *text;
    } causes[] = {
        {SIGSEGV, SEGV_MAPERR, "nothing is mapped"},
        {SIGSEGV, SEGV_ACCERR, "the access is not permitted"},
        {SIGSEGV, SEGV_PKUERR, "a protection key forbids the access"},
        {SIGSEGV, SI_KERNEL, "an invalid address or a privileged instruction"},
        {SIGBUS, BUS_ADRALN, "a misaligned access"},
        {SIGBUS, BUS_ADRERR, "the mapped file has no such page"},
        {SIGFPE, FPE_INTDIV, "an integer division by zero or overflow"},
    };
    const siginfo_t *signal = &fault->signal;
    struct buffer *cause = &exam->texts[CRASH_CAUSE];
    bool has_address = signal->si_code > 0 && signal->si_code != SI_KERNEL &&
                       (signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS);
    if (has_address && is_overflow(fault))
        buffer_append(cause, "the stack has overflowed: ");
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].signal == signal->si_signo && causes[i].code == signal->si_code)
            buffer_append(cause, causes[i].text);
    if (signal->si_code <= 0 && signal->si_pid == exam->pid)
        buffer_append(cause, "raised by the process itself");
    else if (signal->si_code <= 0)
        buffer_format(cause, "sent by process %d", signal->si_pid);
    if (has_address)
        buffer_format(&exam->texts[CRASH_ADDRESS], "0x%" PRIxPTR, (uintptr_t)signal->si_addr);
}

static void examine(struct examination *exam)
{
    const struct fault *last = &exam->crash->last, *fault = last;
    snapshot_open(&exam->snapshot, NULL);
    if (last->registers.sp) {
        take_in_lineage(exam);
        exam->unwinder = unwinder_create(exam->snapshot.space, architecture_of_host());
        fault = original_fault(exam);
        put_stack(exam, fault);
        if (fault->signal.si_code > 0)
            put_instruction(&exam->texts[CRASH_INSTRUCTION], fault);
        unwinder_destroy(exam->unwinder);
    }
    snapshot_close(&exam->snapshot);
    put_cause(exam, fault);
    buffer_format(&exam->texts[CRASH_SIGNAL], "SIG%s", sigabbrev_np(fault->signal.si_signo));
    if (fault->signal.si_signo != last->signal.si_signo)
        buffer_format(&exam->texts[CRASH_ENDED_BY], "SIG%s", sigabbrev_np(last->signal.si_signo));
    buffer_append(&exam->texts[CRASH_THREAD], exam->crash->thread_name);
}

void crash_report(const struct crash *crash, struct rounds *rounds)
{
    static const struct marker_field fields[CRASH_FIELD_COUNT] = {
        [CRASH_SIGNAL] = {"signal", MARKER_TEXT},
        [CRASH_CAUSE] = {"cause", MARKER_TEXT},
        [CRASH_ADDRESS] = {"address", MARKER_TEXT},
        [CRASH_INSTRUCTION] = {"instruction", MARKER_TEXT},
        [CRASH_STACK] = {"stack", MARKER_TEXT},
        [CRASH_THREAD] = {"thread", MARKER_TEXT},
        [CRASH_ENDED_BY] = {"ended_by", MARKER_TEXT}};
    static const struct marker_schema schema = {CRASH_SCHEMA, fields, CRASH_FIELD_COUNT};
    uint64_t time_ns = monotonic_now_ns();
    struct examination exam = {
        .crash = crash, .pid = crash->lineage[0].pid, .stack = xmalloc(STACK_COPY_BYTES)};
    examine(&exam);
    union marker_value values[CRASH_FIELD_COUNT];
    for (size_t i = 0; i < CRASH_FIELD_COUNT; i++)
        values[i].text = buffer_text(&exam.texts[i]);
    rounds_add_marker(rounds, &(struct marker_event){.start_ns = time_ns,
                                                     .end_ns = time_ns,
                                                     .pid = (uint32_t)exam.pid,
                                                     .tid = (uint32_t)crash->last.tid,
                                                     .is_instant = true,
                                                     .name = "crash",
                                                     .category = "signal",
                                                     .schema = &schema,
                                                     .values = values});
    for (size_t i = 0; i < CRASH_FIELD_COUNT; i++)
        buffer_free(&exam.texts[i]);
    free(exam.stack);
}
