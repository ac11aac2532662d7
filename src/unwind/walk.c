#include "unwind/walk.h"

#include "space/reader.h"
#include "unwind/runtime_step.h"

enum {
    // Below the stack pointer, an epilogue's rules may still name slots that it has popped.
    POPPED_BYTES = 1024,
    // An address further than this above the copy is no part of the stack.
    MAX_STACK_BYTES = 256 << 20,
    PREFETCH_BYTES = 1536,
};

enum step { STEP_DONE, STEP_OUTERMOST, STEP_NO_VALUE, STEP_BEYOND_COPY, STEP_BAD };

struct walk {
    const struct walk_input *input;
    const struct arch *arch;
    struct rule_source *rules;
    uint64_t stack_start;
    struct frame_info with_record;

    struct frame frame;
    struct frame_info info; // of `frame`
    bool is_exact;          // sampled or interrupted, not waiting for a callee
    uint64_t floor;         // the stack pointer, or a bound below it if that is unknown
};

static inline uint64_t bit(unsigned number)
{
    return UINT64_C(1) << number;
}

static inline void set_register(struct frame *frame, unsigned number, uint64_t value)
{
    frame->registers[number] = value;
    frame->known |= bit(number);
}

bool frame_of_sample(const struct arch *arch, const struct sample_event *sample, struct frame *ret)
{
    uint64_t word_mask = arch->word_bytes == 8 ? UINT64_MAX : UINT32_MAX;
    uint64_t mask = sample->register_mask & (bit(PERF_REGISTER_COUNT) - 1);
    bool has_pc = false;
    ret->known = 0;
    for (size_t i = 0; mask && i < sample->registers.count; i++, mask &= mask - 1) {
        unsigned role = arch->sampled[__builtin_ctzll(mask)];
        uint64_t value = word_at(sample->registers, i) & word_mask;
        if (role == SAMPLED_AS(SAMPLED_PC)) {
            ret->pc = value;
            has_pc = true;
        } else if (role) {
            set_register(ret, role - SAMPLED_AS(0), value);
        }
    }
    return has_pc && (ret->known & bit(arch->registers.sp));
}

static inline enum step read_word(const struct walk *walk, uint64_t address, uint64_t *ret)
{
    uint64_t offset = address - walk->stack_start;
    size_t size = walk->input->stack_bytes;
    if (offset >= size || size - offset < walk->arch->word_bytes)
        return offset < MAX_STACK_BYTES ? STEP_BEYOND_COPY : STEP_BAD;
    const uint8_t *bytes = walk->input->stack + offset;
    *ret = walk->arch->word_bytes == 8 ? load_u64(bytes, HOST_IS_BIG_ENDIAN)
                                       : load_u32(bytes, HOST_IS_BIG_ENDIAN);
    return STEP_DONE;
}

// The formula's sum, before any load.
static inline bool address_of(const struct walk *walk, struct formula formula, uint64_t *ret)
{
    if (!(walk->frame.known & bit(formula.base)))
        return false;
    *ret = walk->frame.registers[formula.base] + (uint64_t)formula.offset;
    return true;
}

static bool find_frame_pointer(const struct walk *walk, uint64_t *ret)
{
    return address_of(walk, formula_sum(walk->arch->registers.tracked[TRACKED_FRAME], 0), ret);
}

static inline enum step evaluate(const struct walk *walk, struct formula formula, uint64_t *ret)
{
    if (!address_of(walk, formula, ret))
        return STEP_NO_VALUE;
    if (!formula.is_loaded)
        return STEP_DONE;
    enum step step = read_word(walk, *ret, ret);
    *ret += (uint64_t)formula.addend;
    return step;
}

static inline bool is_popped(const struct walk *walk, struct formula formula)
{
    uint64_t address;
    return walk->is_exact && formula.is_loaded && address_of(walk, formula, &address) &&
           walk->stack_start - address - 1 < POPPED_BYTES;
}

// Whether the frame pointer, and the return address after it, are saved as a frame record.
static bool saves_record(const struct arch *arch, const struct unwind_rule *rule)
{
    struct formula saved = rule->tracked[TRACKED_FRAME], returned = rule->return_address;
    return saved.is_loaded && returned.is_loaded && saved.base == returned.base &&
           returned.offset - (int64_t)saved.offset == arch->word_bytes;
}

// Whether the frame pointer points at this frame's own record.
static bool keeps_record(const struct arch *arch, const struct unwind_rule *rule)
{
    uint8_t frame_pointer = arch->registers.tracked[TRACKED_FRAME];
    struct formula saved = rule->tracked[TRACKED_FRAME];
    if (saved.is_loaded && saved.base == frame_pointer)
        return saved.offset == 0;
    // Where the record may lie anywhere in the frame, tables go by the stack pointer even so.
    return rule->kind == RULE_EXACT && saves_record(arch, rule) &&
           (!arch->record_ends_frame || (rule->cfa.base == frame_pointer && !rule->cfa.is_loaded &&
                                         rule->cfa.offset == -(int64_t)saved.offset));
}

// Sets REGISTER_CFA, unless the rule does without it.
static inline enum step find_cfa(struct walk *walk, const struct unwind_rule *rule)
{
    walk->frame.known &= ~bit(REGISTER_CFA);
    uint64_t cfa;
    enum step step = evaluate(walk, rule->cfa, &cfa);
    if (step == STEP_NO_VALUE) {
        // The stack pointer was lost in code without tables, but this frame's record leads back.
        if (!keeps_record(walk->arch, rule) || rule->tracked[TRACKED_FRAME].base != REGISTER_CFA ||
            !find_frame_pointer(walk, &cfa))
            return rule->return_address.is_loaded ? STEP_NO_VALUE : STEP_DONE;
        cfa -= (uint64_t)rule->tracked[TRACKED_FRAME].offset;
    } else if (step != STEP_DONE) {
        return step;
    }
    set_register(&walk->frame, REGISTER_CFA, cfa);
    // A handler may run on another stack. Only a leaf may have no frame at all.
    return rule->kind == RULE_SIGNAL || cfa >= walk->floor + !walk->is_exact ? STEP_DONE : STEP_BAD;
}

// Replaces the frame's registers by its caller's.
static inline void restore_registers(struct walk *walk, const struct unwind_rule *rule)
{
    const struct arch *arch = walk->arch;
    struct frame *frame = &walk->frame;
    uint64_t values[TRACKED_COUNT] = {0}, link = 0, known = 0;
    for (size_t i = 0; i < TRACKED_COUNT; i++) {
        uint8_t number = arch->registers.tracked[i];
        if (evaluate(walk, rule->tracked[i], &values[i]) == STEP_DONE ||
            (is_popped(walk, rule->tracked[i]) &&
             address_of(walk, formula_sum(number, 0), &values[i])))
            known |= bit(number);
    }
    if (rule->kind == RULE_SIGNAL && arch->link != REGISTER_UNKNOWN &&
        address_of(walk, rule->return_address, &link) &&
        read_word(walk, link + (uint64_t)arch->signal_link, &link) == STEP_DONE) {
        frame->registers[arch->link] = link;
        known |= bit(arch->link);
    }
    for (size_t i = 0; i < TRACKED_COUNT; i++)
        frame->registers[arch->registers.tracked[i]] = values[i];
    if (frame->known & bit(REGISTER_CFA)) {
        walk->floor = frame->registers[arch->registers.sp] = frame->registers[REGISTER_CFA];
        if (rule->kind != RULE_FRAME_POINTER || arch->record_ends_frame)
            known |= bit(arch->registers.sp);
    }
    frame->known = known;
}

static inline struct runtime_step *owner_of(const struct walk_input *input, uint64_t pc)
{
    for (struct reader *reader = input->readers; reader; reader = reader->next)
        if (reader->step && reader->step->owns &&
            reader->step->owns(reader->step, pc, input->time_ns))
            return reader->step;
    return NULL;
}

// A runtime checks its own frames, so they need no rule.
static inline const struct frame_info *info_at(const struct walk *walk, uint64_t pc, bool is_exact)
{
    static const struct frame_info owned = {
        .is_code = true, .follows_call = true, .is_owned = true};
    for (struct reader *reader = walk->input->readers; reader && !is_exact; reader = reader->next)
        if (reader->step && reader->step->keeps_record &&
            reader->step->keeps_record(reader->step, pc))
            return &walk->with_record;
    return owner_of(walk->input, pc) ? &owned : walk->rules->find(walk->rules, pc, is_exact);
}

// Takes the signature off `*pc`, and looks it up. No recording states the kernel's address size,
// but nothing is mapped above it, and the stack is below it: so the widest address that is code is
// right.
static inline const struct frame_info *find_caller(const struct walk *walk, uint64_t *pc,
                                                   bool is_exact)
{
    const uint8_t *sizes = walk->arch->narrower_bits;
    *pc &= walk->arch->address_mask;
    const struct frame_info *info = info_at(walk, *pc, is_exact);
    for (size_t i = 0;
         !info->is_code && i < MAX_ADDRESS_SIZES && sizes[i] && walk->stack_start < bit(sizes[i]);
         i++) {
        if (*pc < bit(sizes[i]))
            continue;
        *pc &= bit(sizes[i]) - 1;
        info = info_at(walk, *pc, is_exact);
    }
    return info;
}

// Moves on to the caller, if the rule leads to a believable one.
static inline enum step apply(struct walk *walk, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_NONE || rule->kind == RULE_OUTERMOST)
        return rule->kind == RULE_NONE ? STEP_NO_VALUE : STEP_OUTERMOST;
    uint64_t pc = 0;
    enum step step = find_cfa(walk, rule);
    if (step == STEP_DONE)
        step = evaluate(walk, rule->return_address, &pc);
    if (step == STEP_BAD && walk->arch->link != REGISTER_UNKNOWN && rule->kind == RULE_EXACT &&
        is_popped(walk, rule->return_address))
        step = evaluate(walk, formula_sum(walk->arch->link, 0), &pc);
    if (step != STEP_DONE)
        return step;
    // A coroutine's first function is entered with zeros for both.
    uint64_t frame_pointer;
    if (!pc && rule->kind == RULE_EXACT && !walk->is_exact &&
        evaluate(walk, rule->tracked[TRACKED_FRAME], &frame_pointer) == STEP_DONE && !frame_pointer)
        return STEP_OUTERMOST;
    bool is_interrupted = rule->kind == RULE_SIGNAL;
    const struct frame_info *info = find_caller(walk, &pc, is_interrupted);
    if (!info->is_code ||
        (rule->kind == RULE_GUESS && !info->follows_call && info->rule.kind != RULE_SIGNAL))
        return STEP_BAD;
    restore_registers(walk, rule);
    walk->frame.pc = pc;
    walk->is_exact = is_interrupted;
    walk->info = *info;
    return STEP_DONE;
}

// For a frame whose own rule is missing or has failed, as misleading tables do.
static enum step apply_fallbacks(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    enum step step = STEP_NO_VALUE;
    struct unwind_rule larger = walk->info.rule;
    for (size_t left = walk->info.stub_bytes / arch->word_bytes; left; left--) {
        larger.cfa.offset += arch->word_bytes;
        if (apply(walk, &larger) == STEP_DONE)
            return STEP_DONE;
    }
    for (size_t i = 0; i < MAX_FRAME_RULES && step != STEP_DONE && step != STEP_BEYOND_COPY; i++)
        step = apply(walk, &arch->frame_rules[i]);
    if (step == STEP_DONE || step == STEP_BEYOND_COPY)
        return step;
    return walk->is_exact && walk->info.rule.kind == RULE_NONE ? apply(walk, &arch->entry_guess)
                                                               : STEP_BAD;
}

// /proc tells none for a blocked thread, and no frame so far has saved it.
static bool lacks_frame_pointer(const struct walk *walk)
{
    return !((walk->input->leaf.known | walk->frame.known) &
             bit(walk->arch->registers.tracked[TRACKED_FRAME]));
}

static enum step apply_with_derived_frame_pointer(struct walk *walk)
{
    struct unwind_rule rule = walk->info.rule;
    if (!walk->rules->derive_frame_pointer || rule.kind != RULE_EXACT || rule.cfa.is_loaded ||
        rule.cfa.base != walk->arch->registers.tracked[TRACKED_FRAME])
        return STEP_NO_VALUE;
    struct formula derived =
        walk->rules->derive_frame_pointer(walk->rules, walk->frame.pc, walk->is_exact);
    rule.cfa.base = derived.base;
    rule.kind = RULE_GUESS;
    return __builtin_add_overflow(rule.cfa.offset, derived.offset, &rule.cfa.offset)
               ? STEP_BAD
               : apply(walk, &rule);
}

// A program starts with a frame pointer of zero.
static bool is_at_entry(const struct walk *walk)
{
    uint64_t frame_pointer;
    return walk->info.is_near_entry && find_frame_pointer(walk, &frame_pointer) &&
           frame_pointer == 0;
}

static bool has_room(const struct chain *chain)
{
    return chain->count < CHAIN_MAX_WORDS - CHAIN_SPARE_WORDS;
}

// Kernels take the signatures off their chains.
static bool is_same_caller(const struct walk *walk, uint64_t saved, uint64_t chained)
{
    if (!((saved ^ chained) & walk->arch->address_mask))
        return true;
    find_caller(walk, &saved, false);
    return saved == chained;
}

// Retraces the kernel's walk through the copy, up to the record at `record`. Returns the index in
// its chain of that record's return address, or 0 if it never came there.
static size_t find_record_in_chain(const struct walk *walk, uint64_t record)
{
    const struct walk_input *input = walk->input;
    uint8_t frame_pointer = walk->arch->registers.tracked[TRACKED_FRAME];
    if (!(input->leaf.known & bit(frame_pointer)))
        return 0;
    uint64_t at = input->leaf.registers[frame_pointer], pc;
    for (size_t i = 1; i < input->frame_chain.count; i++) {
        if (at == record)
            return i;
        if (read_word(walk, at + walk->arch->word_bytes, &pc) != STEP_DONE ||
            !is_same_caller(walk, pc, word_at(input->frame_chain, i)) ||
            read_word(walk, at, &at) != STEP_DONE)
            break;
    }
    return 0;
}

// Whether the frame pointer points at the current frame's own record, going by `rule`.
static bool find_own_record(struct walk *walk, const struct unwind_rule *rule, uint64_t *ret)
{
    uint64_t saved_at;
    return find_frame_pointer(walk, ret) &&
           (saves_record(walk->arch, rule) || keeps_record(walk->arch, rule)) &&
           address_of(walk, rule->tracked[TRACKED_FRAME], &saved_at) && saved_at == *ret;
}

// Goes on along the kernel's chain for as long as each function keeps a frame record. Past one that
// does not, the chain would skip its callers unnoticed.
static enum walk_end join_chain(struct walk *walk, const struct unwind_rule *rule,
                                struct chain *chain)
{
    const struct arch *arch = walk->arch;
    struct words kernel_chain = walk->input->frame_chain;
    uint64_t record;
    if (!arch->kernel_walks_alike || !find_own_record(walk, rule, &record))
        return WALK_STACK_EXHAUSTED;
    size_t first = find_record_in_chain(walk, record);
    for (size_t i = first; first && i < kernel_chain.count; i++) {
        uint64_t pc = word_at(kernel_chain, i);
        const struct frame_info *info = find_caller(walk, &pc, false);
        if (!info->is_code || info->is_owned)
            break;
        if (!has_room(chain))
            return WALK_TOO_DEEP;
        chain->words[chain->count++] = pc;
        if (info->rule.kind == RULE_OUTERMOST)
            return WALK_COMPLETE;
        if (info->rule.kind != RULE_NONE && !keeps_record(arch, &info->rule))
            break;
    }
    return WALK_STACK_EXHAUSTED;
}

static void enter_frame(struct walk *walk, const struct frame *frame, bool is_exact)
{
    walk->frame = *frame;
    walk->is_exact = is_exact;
    walk->info = *info_at(walk, frame->pc, is_exact);
    if (frame->known & bit(walk->arch->registers.sp))
        walk->floor = frame->registers[walk->arch->registers.sp];
}

static struct runtime_walk runtime_walk_of(const struct walk *walk, struct chain *chain)
{
    const struct walk_input *input = walk->input;
    return (struct runtime_walk){.arch = walk->arch,
                                 .rules = walk->rules,
                                 .tid = input->tid,
                                 .time_ns = input->time_ns,
                                 .stack = input->stack,
                                 .stack_start = walk->stack_start,
                                 .stack_bytes = input->stack_bytes,
                                 .frame = walk->frame,
                                 .is_exact = walk->is_exact,
                                 .chain = chain};
}

static enum walk_end walk_runtime_frames(struct walk *walk, struct chain *chain)
{
    struct runtime_step *owner = owner_of(walk->input, walk->frame.pc);
    struct runtime_walk part = runtime_walk_of(walk, chain);
    enum walk_end end = owner->walk(owner, &part);
    if (end == WALK_UNTOLD)
        enter_frame(walk, &part.frame, part.is_exact);
    return end;
}

// Skips native frames that cannot be unwound, if a runtime knows what lies above them.
static bool resume_in_runtime(struct walk *walk, struct chain *chain)
{
    for (struct reader *reader = walk->input->readers; reader; reader = reader->next) {
        struct runtime_walk part = runtime_walk_of(walk, chain);
        if (reader->step && reader->step->resume && reader->step->resume(reader->step, &part)) {
            enter_frame(walk, &part.frame, part.is_exact);
            return true;
        }
    }
    return false;
}

enum walk_end walk_stack(const struct walk_input *input, struct rule_source *rules,
                         struct chain *chain)
{
    const struct arch *arch = input->arch;
    struct walk walk = {
        .input = input,
        .arch = arch,
        .rules = rules,
        .with_record = {.rule = arch->frame_rules[0], .is_code = true, .follows_call = true},
        .stack_start = input->leaf.registers[arch->registers.sp],
    };
    enter_frame(&walk, &input->leaf, true);
    for (struct reader *reader = input->readers; reader; reader = reader->next)
        if (reader->step)
            reader->step->memo = 0;
    // The copy is cold, and each read of it depends on the one before.
    for (size_t offset = 0; offset < MIN(input->stack_bytes, PREFETCH_BYTES); offset += 64)
        __builtin_prefetch(input->stack + offset);
    while (has_room(chain)) {
        if (walk.info.is_owned) {
            enum walk_end end = walk_runtime_frames(&walk, chain);
            if (end != WALK_UNTOLD)
                return end;
            continue;
        }
        enum rule_kind kind = walk.info.rule.kind;
        // A handler returns to the very start of its trampoline, which no call precedes.
        if (walk.is_exact || kind == RULE_SIGNAL)
            chain->words[chain->count++] = CHAIN_USER;
        chain->stack_pointers[chain->count] = walk.floor;
        find_frame_pointer(&walk, &chain->frame_pointers[chain->count]);
        chain->words[chain->count++] = walk.frame.pc;

        enum step step = apply(&walk, &walk.info.rule);
        if (step == STEP_NO_VALUE && lacks_frame_pointer(&walk))
            step = apply_with_derived_frame_pointer(&walk);
        if (step == STEP_DONE)
            continue;
        if (step == STEP_OUTERMOST)
            return WALK_COMPLETE;
        if (step == STEP_BEYOND_COPY)
            return join_chain(&walk, &walk.info.rule, chain);
        step = apply_fallbacks(&walk);
        if (step != STEP_DONE && resume_in_runtime(&walk, chain))
            continue;
        if (step == STEP_BEYOND_COPY && kind != RULE_EXACT)
            return join_chain(&walk, &arch->frame_rules[0], chain);
        if (step != STEP_DONE && is_at_entry(&walk))
            return WALK_COMPLETE;
        if (step != STEP_DONE && lacks_frame_pointer(&walk))
            return WALK_NO_FRAME_POINTER;
        if (step != STEP_DONE)
            return kind == RULE_NONE || kind == RULE_GUESS ? WALK_NO_RULE : WALK_BAD_FRAME;
    }
    return WALK_TOO_DEEP;
}
