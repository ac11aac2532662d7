// Frames that are being built or taken down, or that are not there at all.
#include "runtime/hotspot/frames.h"

enum {
    // From anywhere in an epilogue to its end, or from a push to its pop.
    EPILOGUE_INSTRUCTIONS = 8,
    PROLOGUE_INSTRUCTIONS = 24,
    MAX_INSTRUCTIONS = 200,
    STUB_INSTRUCTIONS = 64,
    LONG_STUB_INSTRUCTIONS = 2000,
    X87_INSTRUCTIONS = 32, // Java 8 inlines Math.pow, which keeps words on the stack for so long
    OSR_PROLOGUE_BYTES = 32,
};

// One run of the emulator, through the code in [start, end) of a blob.
struct run {
    struct machine machine;
    const struct cpu *cpu;
    const struct blob *blob;
    uint64_t start, end;
    bool has_called, has_restored_fp;
};

static void run_begin(struct run *run, const struct java_walk *walk, struct java_frame frame,
                      const struct blob *blob)
{
    struct machine *machine = &run->machine;
    run->cpu = walk->jvm->cpu;
    run->blob = blob;
    run->start = blob->start;
    run->end = blob->end;
    run->has_called = run->has_restored_fp = false;
    machine->walk = walk->sample;
    machine->store_count = 0;
    machine->branch_target = 0;
    // The other registers are known only in the frame at which the walk came here.
    machine->frame = walk->sample->frame;
    if (walk->is_trial)
        machine->frame.known = 0;
    machine->frame.pc = frame.pc;
    frame_set(&machine->frame, run->cpu->sp, frame.sp);
    frame_set(&machine->frame, run->cpu->fp, frame.fp);
}

static struct value run_get(const struct run *run, unsigned number)
{
    return frame_get(&run->machine.frame, number);
}

static bool run_is_inside(const struct run *run)
{
    return run->machine.frame.pc >= run->start && run->machine.frame.pc < run->end;
}

// A jump is told only if it leaves the code. A loop is left by its last branch.
static enum effect run_step(struct run *run)
{
    uint64_t pc = run->machine.frame.pc;
    if (!run->blob->bytes || !run_is_inside(run))
        return EFFECT_STOP;
    enum effect effect =
        run->cpu->execute(&run->machine, run->blob->bytes + (pc - run->blob->start), run->end - pc);
    run->has_called |= effect == EFFECT_CALL;
    run->has_restored_fp |= effect == EFFECT_RESTORE_FP;
    if (effect != EFFECT_JUMP || !run_is_inside(run))
        return effect;
    uint64_t loop_exit = run->machine.branch_target;
    if (run->blob->kind != BLOB_NMETHOD && run->machine.frame.pc < pc && pc < loop_exit &&
        loop_exit < run->end)
        run->machine.frame.pc = loop_exit;
    return EFFECT_NONE;
}

static bool ends_run(enum effect effect)
{
    return effect == EFFECT_RETURN || effect == EFFECT_JUMP || effect == EFFECT_STOP;
}

// Runs until the code is left, or a frame is set up.
static enum effect run_on(struct run *run, int instructions)
{
    enum effect effect = EFFECT_NONE;
    while (instructions-- && !ends_run(effect) && effect != EFFECT_SET_FP)
        effect = run_step(run);
    return effect;
}

// The caller, if the run has just gone back to it.
static struct java_frame caller_returned_to(const struct run *run, enum callee callee)
{
    return (struct java_frame){.pc = run->machine.frame.pc,
                               .sp = run_get(run, run->cpu->sp),
                               .fp = run_get(run, run->cpu->fp),
                               .callee = callee};
}

// The caller, if the run is as it would be just after a call.
static struct java_frame caller_without_frame(const struct run *run, enum callee callee)
{
    struct java_frame caller = caller_returned_to(run, callee);
    if (run->cpu->link != REGISTER_UNKNOWN) {
        caller.pc = run_get(run, run->cpu->link).bits;
        return caller;
    }
    caller.pc = machine_load(&run->machine, caller.sp).bits;
    caller.sp = value_plus(caller.sp, WORD);
    return caller;
}

// The caller, if the run has saved its frame pointer and return address there.
static struct java_frame caller_in_record(const struct run *run, struct value record,
                                          enum callee callee)
{
    return (struct java_frame){.pc = machine_load(&run->machine, value_plus(record, WORD)).bits,
                               .sp = value_plus(record, 2 * (int64_t)WORD),
                               .fp = machine_load(&run->machine, record),
                               .callee = callee};
}

static bool is_in_prologue(const struct blob *blob, uint64_t pc)
{
    return pc < blob->frame_complete ||
           (blob->osr_entry && pc - blob->osr_entry < OSR_PROLOGUE_BYTES);
}

static struct java_frame caller_of_prologue(struct run *run)
{
    enum effect effect = EFFECT_NONE;
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS && is_in_prologue(run->blob, run->machine.frame.pc) &&
                    !ends_run(effect);
         i++)
        effect = run_step(run);
    if (effect == EFFECT_RETURN)
        return caller_returned_to(run, CALLEE_JAVA);
    if (effect == EFFECT_JUMP)
        return caller_without_frame(run, CALLEE_JAVA);
    int64_t record_at = (int64_t)run->blob->frame_bytes - 2 * (int64_t)WORD;
    return caller_in_record(run, value_plus(run_get(run, run->cpu->sp), record_at), CALLEE_JAVA);
}

// Unless the code leaves soon, the frame is whole: below it is only what is about to be popped.
static struct java_frame caller_of_body(struct java_walk *walk, struct run *run)
{
    const struct blob *blob = run->blob;
    struct value frame_sp = run_get(run, run->cpu->sp);
    enum effect effect = EFFECT_NONE;
    int reach = walk->jvm->layout.version == 8 ? X87_INSTRUCTIONS : EPILOGUE_INSTRUCTIONS;
    for (int i = 0, left = reach; i < MAX_INSTRUCTIONS && left && !ends_run(effect); i++, left--) {
        struct value before = run_get(run, run->cpu->sp);
        effect = run_step(run);
        struct value sp = run_get(run, run->cpu->sp);
        if (sp.bits != before.bits || effect == EFFECT_RESTORE_FP)
            left = reach + 1;
        if (sp.is_known && sp.bits > frame_sp.bits)
            frame_sp = sp;
    }
    if (effect == EFFECT_RETURN && run->machine.frame.pc)
        return caller_returned_to(run, CALLEE_JAVA);
    // A jump to an unknown place is that of a switch.
    bool is_tail_call =
        run->has_restored_fp || !blob->frame_bytes || (!run->has_called && run->machine.frame.pc);
    return effect == EFFECT_JUMP && is_tail_call ? caller_without_frame(run, CALLEE_JAVA)
                                                 : caller_by_size(walk, blob, frame_sp);
}

void step_partial_nmethod(struct java_walk *walk, struct java_frame frame, struct frame_step *step)
{
    const struct blob *blob = step->blob;
    struct run run;
    run_begin(&run, walk, frame, blob);
    bool is_handler = blob->exception_handler && frame.pc >= blob->exception_handler;
    // The method has called one of its own stubs, which leads on to the callee.
    if (!is_handler && blob->call_stubs && frame.pc >= blob->call_stubs) {
        struct java_frame own = caller_without_frame(&run, CALLEE_JAVA);
        if (own.pc <= blob->start || own.pc > blob->call_stubs)
            return;
        step->pc = own.pc - 1;
        accept_caller(walk, frame, caller_by_size(walk, blob, own.sp), step);
        return;
    }
    struct java_frame caller = is_handler ? caller_by_size(walk, blob, frame.sp)
                               : blob->frame_bytes && is_in_prologue(blob, frame.pc)
                                   ? caller_of_prologue(&run)
                                   : caller_of_body(walk, &run);
    accept_caller(walk, frame, caller, step);
}

// An adapter sets that register last, before it jumps to an address from the method. Its checks
// leave earlier, for a stub: then the register is left from an older call, and nothing has moved.
static struct value sender_sp_of(const struct java_walk *walk, const struct run *run,
                                 enum effect effect)
{
    uint64_t target = run->machine.frame.pc;
    const struct blob *next = blob_at(walk->jvm, target, false);
    bool is_set = run->blob->kind == BLOB_INTERPRETER ||
                  (effect == EFFECT_JUMP && (!target || (next && next->kind == BLOB_INTERPRETER)));
    return is_set ? run_get(run, run->cpu->sender_sp[walk->jvm->layout.version >= 20])
                  : (struct value){0};
}

// On the way to the interpreter, arguments are moved and the caller's stack pointer is in a
// register.
static bool try_run(struct java_walk *walk, struct java_frame frame, const struct run *run,
                    enum effect effect, bool has_sender_sp, struct frame_step *step)
{
    enum callee callee = has_sender_sp ? CALLEE_JAVA : CALLEE_OTHER;
    struct java_frame back = caller_returned_to(run, effect == EFFECT_JUMP ? CALLEE_JAVA : callee);
    // Above a callee that register is lost, but an interpreted caller has no need of it.
    if (has_sender_sp && !back.sp.is_known && run->blob == blob_at(walk->jvm, back.pc, false))
        back.sp = value_plus(frame.sp, WORD);
    if ((effect == EFFECT_RETURN || effect == EFFECT_JUMP) && try_caller(walk, frame, back, step))
        return true;
    if (effect != EFFECT_JUMP && effect != EFFECT_SET_FP)
        return false;
    // A stub that rethrows pops its return address too, and leaves a stale word on top.
    struct value popped = value_plus(back.sp, -2 * (int64_t)WORD);
    if (effect == EFFECT_JUMP && run->has_called && !has_sender_sp &&
        try_caller(walk, frame, caller_in_record(run, popped, callee), step))
        return true;
    struct java_frame caller = effect == EFFECT_JUMP
                                   ? caller_without_frame(run, callee)
                                   : caller_in_record(run, run_get(run, run->cpu->fp), callee);
    struct java_frame moved = caller;
    moved.sp = sender_sp_of(walk, run, effect);
    // On the way from the interpreter that register is overwritten, but the caller needs no more
    // than its frame pointer.
    if (has_sender_sp)
        caller.sp.bits = MAX(caller.sp.bits, frame.sp.bits);
    return (has_sender_sp && try_caller(walk, frame, moved, step)) ||
           try_caller(walk, frame, caller, step);
}

void step_partial_stub(struct java_walk *walk, struct java_frame frame, struct frame_step *step)
{
    const struct blob *blob = step->blob;
    bool is_adapter = blob->kind == BLOB_ADAPTERS;
    struct run run;
    run_begin(&run, walk, frame, blob);
    enum effect effect = run_on(&run, is_adapter ? MAX_INSTRUCTIONS : STUB_INSTRUCTIONS);
    if (try_run(walk, frame, &run, effect, is_adapter, step))
        return;
    if (blob->frame_bytes && frame.pc >= blob->frame_complete &&
        try_caller(walk, frame, caller_by_size(walk, blob, frame.sp), step))
        return;
    // Only a stub that sets the frame pointer can be trusted to have a record there.
    size_t size = blob->bytes ? frame.pc - blob->start : 0;
    if (size && run.cpu->find_frame_set(blob->bytes, size) < size &&
        try_caller(walk, frame, caller_by_record(walk, frame.fp), step))
        return;
    if (frame.callee != CALLEE_NONE)
        return;
    // The frame pointer is put to other uses, as by SHA-512: only the epilogue knows the true one.
    walk->is_beyond_copy = false;
    if (!effect && try_run(walk, frame, &run, run_on(&run, LONG_STUB_INSTRUCTIONS), false, step))
        return;
    run_begin(&run, walk, frame, blob);
    try_caller(walk, frame, caller_without_frame(&run, CALLEE_OTHER), step);
}

static void take_method(struct java_walk *walk, struct value address, struct frame_step *step)
{
    struct method *method = method_at(walk->jvm, address.bits, false);
    step->method = method && method->lifetime.from_ns <= walk->jvm->time_ns ? method : NULL;
    step->bci = 0;
}

// Before the frame is set, the method is only in a register. Just after, its slots are being
// filled.
static bool step_method_entry(struct java_walk *walk, struct java_frame frame, struct run *run,
                              const struct method_entry *entry, struct frame_step *step)
{
    run->start = entry->start;
    run->end = entry->end;
    if (frame.pc < entry->frame_set) {
        take_method(walk, run_get(run, run->cpu->method), step);
        try_run(walk, frame, run, run_on(run, MAX_INSTRUCTIONS), true, step);
        step->is_left_out = frame.callee != CALLEE_NONE && !step->method && step->has_caller;
        return true;
    }
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS && !run->has_called && !ends_run(run_step(run)); i++)
        continue;
    struct java_frame caller = with_sender_sp(
        caller_in_record(run, frame.fp, CALLEE_JAVA),
        machine_load(&run->machine, value_plus(frame.fp, SENDER_SP_SLOT * (int64_t)WORD)));
    take_method(
        walk, machine_load(&run->machine, value_plus(frame.fp, METHOD_SLOT * (int64_t)WORD)), step);
    return accept_caller(walk, frame, caller, step);
}

// After the frame is left, the frame pointer is the caller's: which is right, if that is
// interpreted.
static bool step_return(struct java_walk *walk, struct java_frame frame, struct run *run,
                        struct frame_step *step)
{
    enum effect effect = run_on(run, EPILOGUE_INSTRUCTIONS);
    // On AArch64 the stack pointer first moves up to the record, which puts the slots out of reach.
    bool is_left = run->has_restored_fp ? frame.sp.bits == frame.fp.bits : !run_is_inside(run);
    if ((effect != EFFECT_RETURN && effect != EFFECT_JUMP) || !is_left ||
        !accept_caller(walk, frame, caller_returned_to(run, CALLEE_JAVA), step))
        return false;
    step->method = NULL;
    return step->is_returning = true;
}

bool step_partial_interpreted(struct java_walk *walk, struct java_frame frame,
                              struct frame_step *step)
{
    const struct method_entry *entry = interpreter_entry_at(walk->jvm, frame.pc);
    bool is_frameless = entry && frame.pc < entry->frame_set;
    if (frame.callee != CALLEE_NONE && !is_frameless)
        return false;
    struct run run;
    run_begin(&run, walk, frame, step->blob);
    if (!entry && read_interpreted_frame(walk, frame.fp, step)) {
        // The slot is written only before calls.
        uint64_t bci = run_get(&run, run.cpu->bytecode_pointer).bits - step->method->bytecodes;
        if (bci < step->method->code_size) {
            step->bci = (uint32_t)bci;
            return false;
        }
    }
    if (!is_frameless && step_return(walk, frame, &run, step))
        return true;
    run_begin(&run, walk, frame, step->blob);
    return entry && step_method_entry(walk, frame, &run, entry, step);
}
