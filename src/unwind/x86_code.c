// Runs the code forward with formulas for values, until it shows where its return address is: by
// returning, by building a frame or by leaving one. So no compiler's prologue needs to be known.
#include "unwind/x86_code.h"

#include "base/map.h"

#include <Zydis/Zydis.h>

enum { BX = 3, SP = 4, BP = 5, NO_REGISTER = -1 };

enum {
    MAX_INSTRUCTIONS = 400,
    MAX_MEASURED_INSTRUCTIONS = 8000,
    MAX_PENDING_PATHS = 12,
    MAX_JUMP_TARGETS = 96,
    MAX_STORES = 12,
    MAX_CALL_BYTES = 8,
    MAX_GUARD_BYTES = 96, // before a function builds its frame
    MAX_OFFSET = 1 << 28,
};

struct store {
    struct formula address, value;
};

// One way through the code. Its formulas are in terms of the registers at the start.
struct path {
    uint64_t address;
    struct formula registers[X86_REGISTER_COUNT];
    struct store stores[MAX_STORES];
    size_t store_count;
    bool has_called; // the callee may pop arguments, or never return
};

struct search {
    const struct x86_mode *mode;
    struct code_reader *code;
    uint64_t start;
    struct path pending[MAX_PENDING_PATHS];
    uint64_t targets[MAX_JUMP_TARGETS];
    size_t pending_count, target_count, instruction_count;
    struct unwind_rule result;
    bool is_settled;
};

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static ZydisDecoder decoder_for(const struct x86_mode *mode)
{
    bool is_wide = mode->arch->word_bytes == 8;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, is_wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    return decoder;
}

bool x86_follows_call(const struct x86_mode *mode, struct code_reader *code, uint64_t address)
{
    ZydisDecoder decoder = decoder_for(mode);
    uint8_t bytes[MAX_CALL_BYTES];
    for (size_t size = 2; size <= sizeof bytes; size++) {
        ZydisDecodedInstruction info;
        if (code_read_all(code, address - size, size, bytes) &&
            (bytes[0] == 0xe8 || bytes[0] == 0xff) &&
            ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &info)) &&
            info.mnemonic == ZYDIS_MNEMONIC_CALL && info.length == size)
            return true;
    }
    return false;
}

// The general register that `reg` is, or is a part of.
static int enclosing_register(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (int)(whole - ZYDIS_REGISTER_RAX)
               : NO_REGISTER;
}

static int whole_register(const struct search *search, const ZydisDecodedOperand *operand)
{
    bool is_whole = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                    operand->size == 8 * search->mode->arch->word_bytes;
    return is_whole ? enclosing_register(operand->reg.value) : NO_REGISTER;
}

static bool is_same(struct formula a, struct formula b)
{
    return a.base == b.base && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static struct formula plus(struct formula value, int64_t amount)
{
    if (value.is_loaded || amount < -MAX_OFFSET || amount > MAX_OFFSET ||
        llabs(value.offset + amount) > MAX_OFFSET)
        return formula_unknown();
    return formula_sum(value.base, (int32_t)(value.offset + amount));
}

static struct formula load(const struct path *path, struct formula address)
{
    for (size_t i = path->store_count; i-- > 0;)
        if (is_same(path->stores[i].address, address))
            return path->stores[i].value;
    return address.is_loaded ? formula_unknown() : formula_at(address.base, address.offset);
}

// Later stores matter less: the return address and saved registers come first.
static void store(struct path *path, struct formula address, struct formula value)
{
    if (path->store_count < MAX_STORES)
        path->stores[path->store_count++] = (struct store){address, value};
}

static void push(const struct search *search, struct path *path, struct formula value)
{
    path->registers[SP] = plus(path->registers[SP], -search->mode->arch->word_bytes);
    store(path, path->registers[SP], value);
}

static struct formula pop(const struct search *search, struct path *path)
{
    struct formula value = load(path, path->registers[SP]);
    path->registers[SP] = plus(path->registers[SP], search->mode->arch->word_bytes);
    return value;
}

static struct formula address_of(const struct path *path, const ZydisDecodedOperand *operand)
{
    int base = enclosing_register(operand->mem.base);
    if (base == NO_REGISTER || operand->mem.index != ZYDIS_REGISTER_NONE)
        return formula_unknown();
    return plus(path->registers[base], operand->mem.disp.value);
}

static bool is_on_stack(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           enclosing_register(operand->mem.base) == SP;
}

static struct formula value_of(const struct search *search, const struct path *path,
                               const ZydisDecodedOperand *operand)
{
    int reg = whole_register(search, operand);
    if (reg != NO_REGISTER)
        return path->registers[reg];
    return is_on_stack(operand) ? load(path, address_of(path, operand)) : formula_unknown();
}

// Follows an instruction that does not jump.
static void execute(const struct search *search, struct path *path, const struct instruction *in)
{
    const ZydisDecodedOperand *to = &in->operands[0], *from = &in->operands[1];
    ZydisMnemonic mnemonic = in->info.mnemonic;
    int target = in->info.operand_count_visible ? whole_register(search, to) : NO_REGISTER;
    if (in->info.meta.category == ZYDIS_CATEGORY_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        push(search, path, value_of(search, path, to));
    } else if (in->info.meta.category == ZYDIS_CATEGORY_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        struct formula value = pop(search, path);
        if (target != NO_REGISTER)
            path->registers[target] = value;
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && is_on_stack(to)) {
        store(path, address_of(path, to), value_of(search, path, from));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && target != NO_REGISTER) {
        path->registers[target] = value_of(search, path, from);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA && target != NO_REGISTER) {
        path->registers[target] = address_of(path, from);
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               target != NO_REGISTER && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t amount = (int32_t)from->imm.value.s;
        path->registers[target] =
            plus(path->registers[target], mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount);
    } else {
        for (const ZydisDecodedOperand *operand = to; operand < to + in->info.operand_count;
             operand++)
            if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
                enclosing_register(operand->reg.value) != NO_REGISTER)
                path->registers[enclosing_register(operand->reg.value)] = formula_unknown();
    }
}

// Takes the top of the stack for the return address. False if nothing is known of it.
static bool conclude(struct search *search, struct path *path, enum rule_kind kind)
{
    struct formula return_address = pop(search, path), cfa;
    if (return_address.base == REGISTER_UNKNOWN)
        return false;
    // Code that drops its arguments moves the return address. The caller has a frame pointer then.
    if (return_address.is_loaded)
        cfa = formula_sum(return_address.base,
                          return_address.offset + search->mode->arch->word_bytes);
    else
        cfa = formula_sum(search->mode->arch->registers.sp, 0);
    search->result = (struct unwind_rule){
        .cfa = cfa,
        .return_address = return_address,
        .tracked = {path->registers[BP], path->registers[BX]},
        .kind = return_address.is_loaded ? kind : RULE_GUESS,
    };
    return true;
}

static bool is_move(const struct search *search, const struct instruction *in, int to, int from)
{
    return in->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           whole_register(search, &in->operands[0]) == to &&
           whole_register(search, &in->operands[1]) == from;
}

static bool leaves_frame(const struct search *search, const struct instruction *in)
{
    const ZydisDecodedOperand *from = &in->operands[1];
    if (in->info.mnemonic == ZYDIS_MNEMONIC_LEAVE || is_move(search, in, SP, BP))
        return true;
    // mov (%rbp), %rbp, as before a tail call
    return in->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           whole_register(search, &in->operands[0]) == BP &&
           from->type == ZYDIS_OPERAND_TYPE_MEMORY && enclosing_register(from->mem.base) == BP &&
           from->mem.index == ZYDIS_REGISTER_NONE && from->mem.disp.value == 0;
}

// Ends the path, and is true, at an instruction that builds or leaves a frame.
static bool meets_frame(struct search *search, struct path *path, const struct instruction *in)
{
    const struct arch *arch = search->mode->arch;
    struct formula frame_pointer = formula_sum(arch->registers.tracked[TRACKED_FRAME], 0);
    if (leaves_frame(search, in)) {
        search->is_settled = is_same(path->registers[BP], frame_pointer);
        search->result = search->is_settled ? arch->frame_rules[0] : search->result;
        return true;
    }
    if (!is_move(search, in, BP, SP))
        return false;
    uint8_t before = 0;
    bool has_pushed =
        path->address == search->start
            ? code_read_all(search->code, path->address - 1, 1, &before) && before == 0x55
            : is_same(load(path, path->registers[SP]), path->registers[BP]);
    // After a call, this may well be the next function.
    if (has_pushed && !path->has_called) {
        pop(search, path);
        search->is_settled = conclude(search, path, RULE_EXACT);
    }
    return has_pushed;
}

// Notes the target, so that loops end.
static bool is_new_target(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == address)
            return false;
    if (search->target_count == MAX_JUMP_TARGETS)
        return false;
    search->targets[search->target_count++] = address;
    return true;
}

// Returns whether the path goes on.
static bool jump(struct search *search, struct path *path, const struct instruction *in)
{
    const ZydisDecodedOperand *operand = &in->operands[0];
    bool is_direct = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint64_t target = is_direct ? path->address + operand->imm.value.u : 0;
    bool is_in_reach = is_direct && code_read_all(search->code, target, 1, &(uint8_t){0});
    if (in->info.meta.category == ZYDIS_CATEGORY_COND_BR) {
        if (is_in_reach && search->pending_count < MAX_PENDING_PATHS &&
            is_new_target(search, target)) {
            search->pending[search->pending_count] = *path;
            search->pending[search->pending_count++].address = target;
        }
        return true;
    }
    if (is_in_reach) {
        path->address = target;
        return is_new_target(search, target);
    }
    // Unless it is a switch, this looks like a tail call. Another path may yet tell for sure.
    bool is_switch =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index != ZYDIS_REGISTER_NONE;
    if (!is_switch && !path->has_called && search->result.kind == RULE_NONE &&
        path->registers[SP].offset >= 0)
        conclude(search, path, RULE_GUESS);
    return false;
}

// Returns whether the path goes on.
static bool step(struct search *search, struct path *path, const struct instruction *in)
{
    if (meets_frame(search, path, in))
        return false;
    path->address += in->info.length;
    switch (in->info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        search->is_settled = conclude(search, path, path->has_called ? RULE_GUESS : RULE_EXACT);
        return false;
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return in->info.operand_count_visible == 0 || jump(search, path, in);
    case ZYDIS_CATEGORY_CALL:
        path->has_called = true;
        return true;
    default:
        execute(search, path, in);
        return in->info.mnemonic != ZYDIS_MNEMONIC_INT3 &&
               in->info.mnemonic != ZYDIS_MNEMONIC_UD2 && in->info.mnemonic != ZYDIS_MNEMONIC_HLT;
    }
}

static bool decode(const struct search *search, uint64_t address, struct instruction *ret)
{
    ZydisDecoder decoder = decoder_for(search->mode);
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    size_t size = search->code->read(search->code, address, sizeof bytes, bytes);
    // Zeros would decode, but are padding.
    return (bytes[0] != 0 || bytes[1] != 0) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &ret->info, ret->operands));
}

static void follow(struct search *search, struct path path)
{
    struct instruction in;
    while (search->instruction_count++ < MAX_INSTRUCTIONS && decode(search, path.address, &in) &&
           step(search, &path, &in))
        continue;
}

bool x86_leaves_stack_alone(const struct x86_mode *mode, struct code_reader *code, uint64_t from,
                            uint64_t to)
{
    if (to - from > MAX_GUARD_BYTES)
        return false;
    struct search search = {.mode = mode, .code = code};
    struct formula untouched = formula_sum(mode->arch->registers.sp, 0);
    struct path path = {.address = from, .registers[SP] = untouched};
    for (struct instruction in; path.address < to; path.address += in.info.length) {
        if (!decode(&search, path.address, &in) || in.info.mnemonic == ZYDIS_MNEMONIC_JMP)
            return false;
        execute(&search, &path, &in);
        if (!is_same(path.registers[SP], untouched))
            return false;
    }
    return path.address == to;
}

// False if the address has been reached with another depth of the stack.
static bool reach(struct id_map *depth_at, uint64_t address, uint32_t depth)
{
    uint32_t *known = id_map_slot(depth_at, address);
    if (*known == NO_ID)
        *known = depth;
    return *known == depth;
}

struct formula x86_measure_frame(const struct x86_mode *mode, struct code_reader *code,
                                 uint64_t from, uint64_t to)
{
    struct search search = {.mode = mode, .code = code};
    const struct formula base = formula_sum(mode->arch->registers.sp, 0);
    CLEANUP(id_map_free) struct id_map depth_at = {0}; // also the queue of instructions to follow
    bool agrees = reach(&depth_at, from, 0);
    for (size_t i = 0; agrees && i < depth_at.entries.count; i++) {
        struct id_map_entry at = depth_at.entries.items[i];
        struct path path = {.registers = {[SP] = plus(base, -(int64_t)at.value), [BP] = base}};
        struct instruction in;
        if (!decode(&search, at.key, &in) || in.info.meta.category == ZYDIS_CATEGORY_RET)
            continue;
        ZydisInstructionCategory category = in.info.meta.category;
        if (category != ZYDIS_CATEGORY_CALL)
            execute(&search, &path, &in);
        if (!is_same(path.registers[BP], base)) // The frame is left.
            continue;
        struct formula sp = path.registers[SP];
        uint64_t next = at.key + in.info.length;
        agrees = i < MAX_MEASURED_INSTRUCTIONS && sp.base == base.base && !sp.is_loaded &&
                 sp.offset <= 0;
        if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
            agrees &= in.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                      reach(&depth_at, next + in.operands[0].imm.value.u, (uint32_t)-sp.offset);
        if (category != ZYDIS_CATEGORY_UNCOND_BR)
            agrees &= reach(&depth_at, next, (uint32_t)-sp.offset);
    }
    uint32_t depth = id_map_get(&depth_at, to);
    return agrees && depth != NO_ID ? plus(base, depth) : formula_unknown();
}

struct unwind_rule x86_inspect(const struct x86_mode *mode, struct code_reader *code,
                               uint64_t address, bool is_exact)
{
    struct search search = {.mode = mode, .code = code, .start = address, .pending_count = 1};
    search.pending[0] = (struct path){.address = address, .has_called = !is_exact};
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++)
        search.pending[0].registers[i] = formula_sum(mode->numbers[i], 0);
    while (search.pending_count > 0 && !search.is_settled)
        follow(&search, search.pending[--search.pending_count]);
    return search.result;
}
