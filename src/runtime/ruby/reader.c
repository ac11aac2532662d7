// Reads a Ruby thread's frames. Its execution context has an array of control frames, the innermost
// first; YJIT and ZJIT keep those up too. A frame has its iseq, its place in the bytecode, and an
// environment, whose flags tell the frame's kind and which leads to the method's entry.
//
// One call of vm_exec runs a group of frames: those up to one that is marked FINISH.
//
// See Ruby's vm_core.h, and vm_backtrace.c for which frames count.
#include "runtime/ruby/ruby.h"

#include "base/text.h"

enum {
    FRAME_ISEQ = 16,
    FRAME_ENVIRONMENT = 32,
    NIL = 4,
    NIL_IN_3_1 = 8,
    SAMPLE_X86_IP = 8, // as perf numbers the registers

    FLAG_LOCAL = 0x02,
    FLAG_FINISH = 0x20,
    MAGIC_MASK = 0x7fff0001,
    MAGIC_METHOD = 0x11110001,
    MAGIC_BLOCK = 0x22220001,
    MAGIC_CLASS = 0x33330001,
    MAGIC_TOP = 0x44440001,
    MAGIC_C_METHOD = 0x55550001,
    MAGIC_C_BLOCK = 0x66660001,
    MAGIC_EVAL = 0x77770001,
    MAGIC_RESCUE = 0x78880001,
    MAGIC_DUMMY = 0x79990001,

    MAX_NESTING = 256,
    MAX_LINKS = 4 * MAX_HEAP_FRAMES, // with those that are left out
    MAX_TAGS = 4 * MAX_HEAP_FRAMES,
    MAX_CANDIDATES = 16,
};

// environment = ... holder outer flags, and its address is that of the flags
// The holder in the environment of the method that the code was written in, or 0.
static uint64_t method_holder(const struct ruby *ruby, uint64_t environment)
{
    for (size_t depth = 0; !(ruby_word(ruby, environment) & FLAG_LOCAL); depth++) {
        environment = ruby_word(ruby, environment - 8) & ~UINT64_C(3);
        if (!environment || depth == MAX_NESTING)
            return 0;
    }
    return ruby_word(ruby, environment - 16);
}

// YJIT saves three registers as it is entered, and all its methods share that frame. A stub that
// calls the compiler saves the others.
static const struct heap_jit yjit = {.tier_word = "YJIT",
                                     .shape = {.frame_bytes = 24, .stub_bytes = 128}};
static const struct heap_jit zjit = {.tier_word = "ZJIT"};

// A frame ends with where compiled code returns to. Only YJIT sets that, as it enters a frame.
static bool was_entered_by_yjit(const struct ruby *ruby, uint64_t frame)
{
    return ruby->reader.jit != &zjit && ruby_word(ruby, frame + ruby->layout->frame_bytes - 8);
}

// The YJIT of 3.1 makes a frame the innermost before it fills it. Until then the frame is the last
// callee's, often with all that it leads to, so only the code that has just run can tell.
static bool is_half_pushed(const struct ruby *ruby, const struct heap_thread *thread)
{
    static const struct {
        const char *push, *last_store;
    } calls[] = {
        // sub r13, 64; mov [r12 + cfp], r13 ... mov [r13 + iseq], rax
        {.push = "\x49\x83\xed\x40\x4d\x89\x6c\x24\x10", .last_store = "\x49\x89\x45\x10"},
        // For a C method: sub [r12 + cfp], 64 ... mov [rcx + environment], rax
        {.push = "\x49\x83\x6c\x24\x10\x40", .last_store = "\x48\x89\x41\x20"},
    };
    char code[64]; // longer than either, and too short for two pushes
    uint64_t ip = sample_register(thread->sample, SAMPLE_X86_IP);
    if (ruby->reader.jit != &yjit || !text_equal(ruby->layout->series, "3.1") ||
        !remote_memory_read(ruby->memory, ip - sizeof code, code, sizeof code))
        return false;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const char *push = memmem(code, sizeof code, calls[i].push, strlen(calls[i].push));
        if (push && !memmem(push, (size_t)(code + sizeof code - push), calls[i].last_store,
                            strlen(calls[i].last_store)))
            return true;
    }
    return false;
}

static bool add_bytecode_frame(struct ruby *ruby, uint64_t frame, uint64_t holder, uint64_t time_ns,
                               bool has_callee, struct heap_frame *ret)
{
    uint64_t iseq = ruby_word(ruby, frame + FRAME_ISEQ), pc = ruby_word(ruby, frame);
    const struct ruby_function *function =
        iseq ? ruby_function_of(ruby, iseq, holder, pc, time_ns) : NULL;
    if (!function)
        return false;
    // The frame has the address of the next instruction.
    uint64_t next = (pc - function->bytecode) / 8;
    bool is_inside = next <= function->size;
    ret->function = function->id;
    ret->position = is_inside ? (uint32_t)subtract_saturating(next, 1) : function->size;
    if (was_entered_by_yjit(ruby, frame)) {
        ruby->reader.jit = &yjit;
        ret->is_compiled =
            has_callee && was_entered_by_yjit(ruby, frame - ruby->layout->frame_bytes);
    }
    return is_inside || ruby->reader.jit; // compiled code stores it only before it calls
}

static bool add_frame(struct ruby *ruby, uint64_t frame, uint64_t time_ns, struct heap_stack *stack)
{
    uint64_t environment = ruby_word(ruby, frame + FRAME_ENVIRONMENT);
    uint64_t flags = ruby_word(ruby, environment);
    struct heap_frame added = {.function = NO_ID};
    switch (flags & MAGIC_MASK) {
    case MAGIC_C_BLOCK:
    case MAGIC_DUMMY:
        return true;
    case MAGIC_C_METHOD: {
        const struct ruby_function *function =
            ruby_function_of(ruby, 0, method_holder(ruby, environment), 0, time_ns);
        if (!function)
            return false;
        added.function = function->id;
        break;
    }
    case MAGIC_TOP:
        if (!ruby_word(ruby, frame)) // an extension is being loaded
            return true;
        // fall through
    case MAGIC_METHOD:
    case MAGIC_BLOCK:
    case MAGIC_CLASS:
    case MAGIC_EVAL:
    case MAGIC_RESCUE:
        if (!add_bytecode_frame(ruby, frame, method_holder(ruby, environment), time_ns,
                                stack->count, &added))
            return false;
        added.ends_group = flags & FLAG_FINISH;
        break;
    default:
        return false;
    }
    if (added.function != NO_ID)
        heap_stack_push(stack, added);
    return true;
}

// Functions that catch exceptions link a tag into a chain on the native stack.
// tag = name value jump_buffer previous
// The buffer is the compiler's or, in Debian 13, the C library's, which scrambles its addresses.
static void read_tags(struct ruby *ruby, const struct heap_thread *thread, uint64_t address)
{
    ruby->tags.count = 0;
    bool is_scrambled = ruby_stack_word(ruby, thread, address + 24) >> 47;
    for (uint64_t last = 0; address > last && ruby->tags.count < MAX_TAGS;) {
        uint64_t value = ruby_stack_word(ruby, thread, address + 8);
        vec_push(&ruby->tags,
                 (struct ruby_tag){
                     .address = address,
                     .resume = ruby_stack_word(ruby, thread, address + (is_scrambled ? 72 : 24)),
                     .holds_nil = value == NIL || value == NIL_IN_3_1,
                 });
        last = address;
        address = ruby_stack_word(ruby, thread, address + (is_scrambled ? 216 : 56));
    }
}

static size_t count_tags(const struct ruby *ruby, uint64_t resume)
{
    size_t count = 0;
    vec_each (tag, &ruby->tags)
        count += tag->resume == resume;
    return count;
}

// Each call of vm_exec has a tag, which so tells where a group belongs. They resume at one address,
// which no symbol of a stripped build tells: it is that of tags which hold nil and match the groups
// in number. A group that is about to begin has none yet, and joins its caller's.
static void anchor_groups(struct ruby *ruby, struct heap_stack *stack)
{
    size_t groups = 0;
    for (size_t i = 0; i < stack->count; i++)
        groups += stack->frames[i].ends_group;
    size_t tags = count_tags(ruby, ruby->loop_resume);
    for (size_t i = 0; i < MIN(ruby->tags.count, MAX_CANDIDATES) && tags != groups; i++) {
        const struct ruby_tag *tag = &ruby->tags.items[i];
        if (tag->holds_nil && !stack->is_cut && count_tags(ruby, tag->resume) == groups) {
            ruby->loop_resume = tag->resume;
            tags = groups;
        }
    }
    vec_keep_if(tag, &ruby->tags, tag->resume == ruby->loop_resume);
    struct heap_frame *outermost = NULL;
    for (struct heap_frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame->ends_group)
            continue;
        size_t left = stack->is_cut ? tags-- : groups--;
        frame->ends_group = left && left <= ruby->tags.count;
        if (frame->ends_group) {
            frame->stack_address = ruby->tags.items[ruby->tags.count - left].address;
            outermost = frame;
        }
    }
    // A thread or fiber may begin with C methods.
    if (outermost && !stack->is_cut) {
        struct heap_frame *last = &stack->frames[stack->count - 1];
        last->stack_address = outermost->stack_address;
        outermost->ends_group = false;
        last->ends_group = true;
    }
}

// False until the loader has mapped the version.
static bool find_layout(struct ruby *ruby)
{
    char version[16];
    if (ruby->layout ||
        !remote_memory_read_text(ruby->memory, ruby->version_address, version, sizeof version) ||
        !*version)
        return ruby->layout;
    const struct ruby_layout *layout = ruby_layouts;
    for (; layout->series; layout++) {
        const char *rest = after_prefix(version, layout->series);
        if (rest && *rest == '.') {
            ruby->layout = layout;
            return true;
        }
    }
    return fail(&ruby->reader.failure, ERR_UNSUPPORTED,
                "this jitsight does not know Ruby %s, only %s to %s; use one of those, or run Ruby "
                "3.3 or later with `--yjit-perf`",
                version, ruby_layouts[0].series, layout[-1].series);
}

static bool read_stack(struct heap_reader *reader, const struct heap_thread *thread,
                       struct heap_stack *ret)
{
    struct ruby *ruby = (struct ruby *)reader;
    struct ruby_context context;
    if (!find_layout(ruby) || !ruby_find_context(ruby, thread, &context))
        return !reader->failure.kind;
    if (!reader->jit && ruby->zjit_address && ruby_word(ruby, ruby->zjit_address))
        reader->jit = &zjit;
    uint64_t frame = context.frame + (is_half_pushed(ruby, thread) ? ruby->layout->frame_bytes : 0);
    for (size_t links = 0; frame < context.frames_end && !ret->is_cut; links++) {
        if (!add_frame(ruby, frame, thread->sample->time_ns, ret))
            return false;
        ret->is_cut |= links == MAX_LINKS;
        frame += ruby->layout->frame_bytes;
    }
    ret->entry_address = context.vm_stack; // up to 3.2, a new thread takes it with alloca
    read_tags(ruby, thread, context.tag);
    anchor_groups(ruby, ret);
    ruby_note_collection(ruby, thread, context.tag, ret);
    return true;
}

static enum loop_role role_of(const struct heap_reader *reader, uint64_t address, bool is_generated)
{
    const struct ruby *ruby = (const struct ruby *)reader;
    if (is_generated)
        return reader->jit ? NATIVE_JIT : NATIVE_OTHER;
    return address - ruby->loop.address < ruby->loop.size ? NATIVE_LOOP : NATIVE_OTHER;
}

static void destroy(struct heap_reader *reader)
{
    struct ruby *ruby = (struct ruby *)reader;
    vec_free(&ruby->threads);
    id_map_free(&ruby->thread_of_tid);
    vec_free(&ruby->known);
    id_map_free(&ruby->known_of_key);
    buffer_free(&ruby->label);
    buffer_free(&ruby->base_label);
    buffer_free(&ruby->file);
    buffer_free(&ruby->name);
    vec_free(&ruby->lines);
    vec_free(&ruby->tags);
    free(ruby);
}

struct heap_reader *ruby_open_reader(const struct heap_target *target)
{
    static const struct heap_reader_ops ops = {
        .read = read_stack, .role_of = role_of, .destroy = destroy};
    struct ruby *ruby = xmalloc(sizeof *ruby);
    *ruby = (struct ruby){
        .reader = {.ops = &ops, .loop_has_two_frames = true},
        .memory = target->memory,
        .functions = target->functions,
        .version_address = target->find_symbol(target, "ruby_version").address,
        .zjit_address = target->find_symbol(target, "rb_zjit_entry").address,
        .some_data = target->find_symbol(target, "rb_memory_view_exported_object_registry").address,
        .loop = target->find_symbol(target, "rb_vm_exec"),
    };
    if (!target->find_symbol(target, "gc_sweep_step").address) {
        ruby->collector.during_gc = target->find_symbol(target, "rb_during_gc");
        ruby->collector.nogvl = target->find_symbol(target, "rb_nogvl");
    }
    if (target->architecture != ARCH_X86_64)
        error_set(&ruby->reader.failure, ERR_UNSUPPORTED,
                  "this jitsight does not know Ruby for %s, only for x86_64; run Ruby 3.3 or later "
                  "with `--yjit-perf`",
                  architecture_name(target->architecture));
    return &ruby->reader;
}
