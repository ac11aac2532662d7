#include "runtime/hotspot/frames.h"

enum {
    MAX_STACK_BYTES = 256 << 20,
    JAVA_8_BYTECODE_POINTER_SLOT = -7,
    POOL_CACHE_ABOVE_BYTECODE_POINTER = 2,
    ANCHOR_PROOF_BYTES = 128,
};

struct value stack_word(struct java_walk *walk, struct value address)
{
    struct value value = {0};
    if (!address.is_known)
        return value;
    value.is_known = runtime_walk_read(walk->sample, address.bits, &value.bits);
    walk->is_beyond_copy |=
        !value.is_known && address.bits - walk->sample->stack_start < MAX_STACK_BYTES;
    return value;
}

static struct value slot(struct java_walk *walk, struct value base, int index)
{
    return stack_word(walk, value_plus(base, (int64_t)index * WORD));
}

struct blob_reader {
    struct code_reader reader;
    const struct blob *blob;
};

static size_t read_from_blob(struct code_reader *reader, uint64_t address, size_t size,
                             uint8_t *ret)
{
    const struct blob *blob = ((struct blob_reader *)reader)->blob;
    if (!blob->bytes || address < blob->start || address >= blob->end)
        return 0;
    size = MIN(size, blob->end - address);
    memcpy(ret, blob->bytes + (address - blob->start), size);
    return size;
}

static bool follows_call(const struct java_walk *walk, const struct blob *blob, uint64_t address)
{
    struct blob_reader code = {.reader = {read_from_blob}, .blob = blob};
    return walk->sample->arch->follows_call(&code.reader, address);
}

static bool is_deopt_handler(const struct blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

// What the last of a virtual thread's frames on the stack returns to, while others are on the heap.
static bool is_return_barrier(const struct blob *blob, struct java_frame frame)
{
    return blob->kind == BLOB_STUB && frame.pc == blob->start &&
           strncasecmp(blob->name, "cont", strlen("cont")) == 0;
}

static bool may_return_to(struct java_walk *walk, const struct blob *blob, struct java_frame frame)
{
    if (blob->kind == BLOB_INTERPRETER)
        return frame.callee != CALLEE_JAVA || !interpreter_entry_at(walk->jvm, frame.pc);
    if (blob->kind != BLOB_NMETHOD)
        return is_return_barrier(blob, frame) || follows_call(walk, blob, frame.pc);
    if (nmethod_pc_desc(blob, frame.pc) || is_deopt_handler(blob, frame.pc))
        return true;
    return (frame.callee != CALLEE_JAVA || !blob->pcs.count) && follows_call(walk, blob, frame.pc);
}

// That a call returns just there is check enough for a blob that was seen a moment ago.
static struct blob *blob_of(struct java_walk *walk, struct java_frame frame)
{
    if (frame.callee == CALLEE_NONE)
        return blob_at(walk->jvm, frame.pc, true);
    struct blob *blob = blob_at(walk->jvm, frame.pc, frame.callee != CALLEE_JAVA);
    if (!blob || may_return_to(walk, blob, frame))
        return blob;
    blob = blob_at(walk->jvm, frame.pc, true);
    return blob && may_return_to(walk, blob, frame) ? blob : NULL;
}

bool is_return_site(struct java_walk *walk, struct java_frame frame)
{
    if (code_cache_holds(walk->jvm, frame.pc))
        return blob_of(walk, frame);
    struct rule_source *rules = walk->sample->rules;
    return frame.callee == CALLEE_OTHER && rules->find(rules, frame.pc, false)->follows_call;
}

bool accept_caller(struct java_walk *walk, struct java_frame frame, struct java_frame caller,
                   struct frame_step *step)
{
    caller.pc &= walk->jvm->cpu->address_mask;
    // A leaf may have no frame, and may hold its return address in a register.
    bool is_further_up = !frame.sp.is_known || caller.sp.bits > frame.sp.bits ||
                         (frame.callee == CALLEE_NONE && caller.sp.bits == frame.sp.bits);
    step->caller = caller;
    return step->has_caller = caller.sp.is_known && is_further_up && is_return_site(walk, caller);
}

struct java_frame caller_by_record(struct java_walk *walk, struct value fp)
{
    return (struct java_frame){.pc = slot(walk, fp, RETURN_SLOT).bits,
                               .sp = value_plus(fp, 2 * (int64_t)WORD),
                               .fp = slot(walk, fp, 0),
                               .callee = CALLEE_OTHER};
}

struct java_frame caller_by_size(struct java_walk *walk, const struct blob *blob, struct value sp)
{
    struct java_frame caller =
        caller_by_record(walk, value_plus(sp, (int64_t)blob->frame_bytes - 2 * (int64_t)WORD));
    if (blob->kind == BLOB_NMETHOD)
        caller.callee = CALLEE_JAVA;
    else if (blob->kind == BLOB_SAFEPOINT)
        caller.callee = CALLEE_NONE;
    return caller;
}

struct java_frame with_sender_sp(struct java_frame caller, struct value sender_sp)
{
    // On AArch64 an interpreted caller's may lie below the callee's frame. It has no need of it.
    caller.sp.bits = MAX(caller.sp.bits, sender_sp.bits);
    caller.sp.is_known &= sender_sp.is_known;
    caller.callee = CALLEE_JAVA;
    return caller;
}

static bool find_bci(const struct hotspot *jvm, const struct method *method, uint64_t pointer,
                     uint32_t *ret)
{
    // A native method has no bytecodes. Java 8 keeps the index itself while it collects garbage.
    uint64_t bci = !method->code_size ? 0
                   : jvm->layout.version == 8 && pointer < method->code_size
                       ? pointer
                       : pointer - method->bytecodes;
    *ret = (uint32_t)bci;
    return bci < MAX(method->code_size, 1u);
}

bool read_interpreted_frame(struct java_walk *walk, struct value fp, struct frame_step *step)
{
    struct hotspot *jvm = walk->jvm;
    int index =
        jvm->layout.version == 8 ? JAVA_8_BYTECODE_POINTER_SLOT : jvm->cpu->bytecode_pointer_slot;
    struct value pointer = slot(walk, fp, index);
    uint64_t pool_cache = slot(walk, fp, index + POOL_CACHE_ABOVE_BYTECODE_POINTER).bits;
    for (int must_check = 0; pointer.is_known && must_check < 2; must_check++) {
        struct method *method = method_at(jvm, slot(walk, fp, METHOD_SLOT).bits, must_check);
        if (method && method->lifetime.from_ns <= jvm->time_ns &&
            method->pool_cache == pool_cache && find_bci(jvm, method, pointer.bits, &step->bci)) {
            step->method = method;
            return true;
        }
    }
    return false;
}

static void step_interpreted(struct java_walk *walk, struct java_frame frame,
                             struct frame_step *step)
{
    if (frame.sp.is_known && frame.fp.bits < frame.sp.bits)
        return;
    if (!step->method)
        read_interpreted_frame(walk, frame.fp, step);
    accept_caller(
        walk, frame,
        with_sender_sp(caller_by_record(walk, frame.fp), slot(walk, frame.fp, SENDER_SP_SLOT)),
        step);
}

static void step_nmethod(struct java_walk *walk, struct java_frame frame, struct frame_step *step)
{
    const struct blob *blob = step->blob;
    if (frame.callee != CALLEE_NONE && is_deopt_handler(blob, frame.pc)) {
        uint64_t pc = stack_word(walk, value_plus(frame.sp, blob->orig_pc_offset)).bits;
        pc &= walk->jvm->cpu->address_mask;
        step->pc = pc > blob->start && pc < blob->end ? pc : frame.pc;
    } else if (frame.callee != CALLEE_JAVA) {
        step_partial_nmethod(walk, frame, step);
        return;
    }
    accept_caller(walk, frame, caller_by_size(walk, blob, frame.sp), step);
}

static void step_stub(struct java_walk *walk, struct java_frame frame, struct frame_step *step)
{
    if (frame.pc == walk->jvm->call_stub_return)
        accept_caller(walk, frame, caller_by_record(walk, frame.fp), step);
    else if (frame.callee == CALLEE_NONE || !step->blob->frame_bytes ||
             !accept_caller(walk, frame, caller_by_size(walk, step->blob, frame.sp), step))
        step_partial_stub(walk, frame, step);
    // It first pushes the interpreter's frames, and then fills them. Until then they hold what
    // earlier frames left there.
    if (step->has_caller && step->blob->kind == BLOB_DEOPTIMIZER)
        step->has_caller = blob_at(walk->jvm, step->caller.pc, false) != walk->jvm->interpreter;
}

static struct frame_step step_frame(struct java_walk *walk, struct java_frame frame)
{
    struct frame_step step = {.blob = blob_of(walk, frame), .pc = frame.pc};
    if (!step.blob || (frame.callee != CALLEE_NONE && is_return_barrier(step.blob, frame)))
        return step;
    if (step.blob->kind == BLOB_NMETHOD)
        step_nmethod(walk, frame, &step);
    else if (step.blob->kind != BLOB_INTERPRETER)
        step_stub(walk, frame, &step);
    else if (frame.callee == CALLEE_JAVA || !step_partial_interpreted(walk, frame, &step))
        step_interpreted(walk, frame, &step);
    return step;
}

bool try_caller(struct java_walk *walk, struct java_frame frame, struct java_frame caller,
                struct frame_step *step)
{
    // A wrong candidate may point anywhere, which says nothing of the stack's true depth.
    struct java_walk trial = {.jvm = walk->jvm, .sample = walk->sample, .is_trial = true};
    if (!accept_caller(&trial, frame, caller, step))
        return false;
    if (walk->is_trial || !code_cache_holds(walk->jvm, step->caller.pc))
        return true;
    struct frame_step next = step_frame(&trial, step->caller);
    return step->has_caller =
               next.has_caller || (next.blob && is_return_barrier(next.blob, step->caller));
}

// The address under which the frame is stored.
static uint64_t load_frame(struct hotspot *jvm, const struct frame_step *step, bool is_exact)
{
    // A return address is looked up one byte back.
    if (step->method)
        return source_load_method(jvm, step->method) + step->bci + !is_exact;
    if (step->is_returning)
        return source_load_returning(jvm) + !is_exact;
    if (!step->blob || step->blob->kind == BLOB_INTERPRETER)
        return source_load_unread(jvm) + !is_exact;
    source_load_blob(jvm, step->blob);
    return step->pc;
}

static void move_to(const struct cpu *cpu, struct java_frame frame, struct runtime_walk *sample)
{
    sample->frame.pc = frame.pc;
    sample->frame.known = 0;
    frame_set(&sample->frame, cpu->sp, frame.sp);
    frame_set(&sample->frame, cpu->fp, frame.fp);
    sample->is_exact = frame.callee == CALLEE_NONE;
}

enum walk_end hotspot_walk(struct runtime_step *runtime, struct runtime_walk *sample)
{
    struct hotspot *jvm = hotspot_of_step(runtime);
    struct java_frame frame = {.pc = sample->frame.pc,
                               .sp = frame_get(&sample->frame, jvm->cpu->sp),
                               .fp = frame_get(&sample->frame, jvm->cpu->fp),
                               .callee = sample->is_exact ? CALLEE_NONE : CALLEE_OTHER};
    while (code_cache_holds(jvm, frame.pc)) {
        struct java_walk walk = {.jvm = jvm, .sample = sample};
        bool is_exact = frame.callee == CALLEE_NONE;
        struct frame_step step = step_frame(&walk, frame);
        if (!is_exact && step.blob && is_return_barrier(step.blob, frame))
            return WALK_FRAMES_ON_HEAP;
        // Where the copy ends inside an interpreted frame, that one is cut off too.
        if (walk.is_beyond_copy && !is_exact && !step.method && step.blob == jvm->interpreter)
            return WALK_STACK_EXHAUSTED;
        if (!step.is_left_out &&
            !runtime_walk_append(sample, load_frame(jvm, &step, is_exact), is_exact))
            return WALK_TOO_DEEP;
        if (!step.has_caller)
            return walk.is_beyond_copy ? WALK_STACK_EXHAUSTED : WALK_UNKNOWN_FRAME;
        if (frame.pc == jvm->call_stub_return)
            runtime->memo = slot(&walk, frame.fp, jvm->cpu->call_wrapper_slot).bits;
        frame = step.caller;
        move_to(jvm->cpu, frame, sample);
    }
    return WALK_UNTOLD;
}

// On x86-64 an anchor's pc is filled in only when the JVM needs it.
static struct java_frame frame_of_anchor(struct java_walk *walk, uint64_t sp, uint64_t fp,
                                         uint64_t pc)
{
    return (struct java_frame){.pc = pc ? pc : slot(walk, value_of(sp), -1).bits,
                               .sp = value_of(sp),
                               .fp = value_of(fp),
                               .callee = CALLEE_OTHER};
}

// An entry frame's anchor is in the copy of the stack.
static struct java_frame entry_anchor(struct java_walk *walk)
{
    const struct hotspot_layout *layout = &walk->jvm->layout;
    uint64_t anchor = walk->jvm->step.memo + layout->anchor.in_call_wrapper;
    return frame_of_anchor(walk, stack_word(walk, value_of(anchor + layout->anchor.sp)).bits,
                           stack_word(walk, value_of(anchor + layout->anchor.fp)).bits,
                           stack_word(walk, value_of(anchor + layout->anchor.pc)).bits);
}

// The thread's anchor is from now. It serves only if the stack there is still as it was sampled.
static struct java_frame thread_anchor(struct java_walk *walk)
{
    struct hotspot *jvm = walk->jvm;
    const struct runtime_walk *sample = walk->sample;
    uint64_t thread = java_thread_of(jvm, sample->tid), anchor = thread + jvm->layout.thread.anchor;
    uint64_t sp = thread ? remote_u64(jvm->memory, anchor + jvm->layout.anchor.sp) : 0;
    uint64_t offset = sp - WORD - sample->stack_start;
    uint8_t now[ANCHOR_PROOF_BYTES];
    if (offset > sample->stack_bytes || sample->stack_bytes - offset < sizeof now ||
        !remote_memory_read(jvm->memory, sp - WORD, now, sizeof now) ||
        memcmp(now, sample->stack + offset, sizeof now) != 0)
        return (struct java_frame){0};
    return frame_of_anchor(walk, sp, remote_u64(jvm->memory, anchor + jvm->layout.anchor.fp),
                           remote_u64(jvm->memory, anchor + jvm->layout.anchor.pc));
}

bool hotspot_resume(struct runtime_step *runtime, struct runtime_walk *sample)
{
    struct hotspot *jvm = hotspot_of_step(runtime);
    if (!hotspot_advance(jvm, sample->time_ns))
        return false;
    struct java_walk walk = {.jvm = jvm, .sample = sample};
    struct java_frame native = {.sp = frame_get(&sample->frame, jvm->cpu->sp)};
    struct java_frame anchor = runtime->memo ? entry_anchor(&walk) : thread_anchor(&walk);
    struct frame_step step;
    if (!code_cache_holds(jvm, anchor.pc) || !try_caller(&walk, native, anchor, &step))
        return false;
    move_to(jvm->cpu, step.caller, sample);
    return true;
}
