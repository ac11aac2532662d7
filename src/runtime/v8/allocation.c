// Which place in TurboFan's code an allocation sample belongs to, on x86-64. Its return address
// lies in a slow path at the end of the code, which may have no position of its own, and which may
// serve several objects, even of different inlined functions:
//
//           lea  end, [top + all sizes]         slow:  mov  edx, all sizes
//           cmp  [r13 + limit], end                    call AllocateInYoungGeneration
//           jna  slow                                  jmp  back
//     back: lea  next, [top + first size]
//           mov  [r13 + top], next              ; so for each object,
//           mov  [object], map                  ; and here it has its position
#include "runtime/v8/engine.h"

#include "base/search.h"

#include <Zydis/Zydis.h>

enum { LONGEST_SLOW_PATH = 256, LONGEST_GROUP = 8192, JNA_BYTES = 6 };

struct scan {
    const struct v8_code *code;
    uint64_t at, next, end; // offsets
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct scan scan_from(const struct v8_code *code, uint64_t offset, uint64_t most_bytes)
{
    return (struct scan){.code = code, .next = offset, .end = MIN(offset + most_bytes, code->size)};
}

static bool advance(struct scan *scan)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    scan->at = scan->next;
    if (scan->at >= scan->end ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, scan->code->bytes + scan->at,
                                             scan->code->size - scan->at, &scan->instruction,
                                             scan->operands)))
        return false;
    scan->next += scan->instruction.length;
    return true;
}

static bool is(const struct scan *scan, ZydisMnemonic mnemonic, ZydisOperandType first)
{
    return scan->instruction.mnemonic == mnemonic && scan->operands[0].type == first;
}

// An offset in the code, or 0.
static uint64_t find_way_back(const struct v8_code *code, uint64_t from)
{
    for (struct scan scan = scan_from(code, from, LONGEST_SLOW_PATH); advance(&scan);) {
        if (is(&scan, ZYDIS_MNEMONIC_JMP, ZYDIS_OPERAND_TYPE_IMMEDIATE)) {
            uint64_t target = scan.next + scan.operands[0].imm.value.u;
            return target < from ? target : 0;
        }
        if (scan.instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            break;
    }
    return 0;
}

// A position lasts until the next, and so runs on into blocks that have none.
static bool has_own_position(const struct v8_code *code, uint64_t offset)
{
    const struct v8_position *positions = code->positions.items;
    size_t count = count_before(i, code->positions.count, positions[i].offset <= offset);
    uint64_t start = count ? positions[count - 1].offset : 0;
    for (struct scan scan = scan_from(code, start, offset - start); advance(&scan);)
        if (scan.instruction.mnemonic == ZYDIS_MNEMONIC_JMP ||
            scan.instruction.mnemonic == ZYDIS_MNEMONIC_RET)
            return false;
    return true;
}

// What the slow path asks for, if that is a constant. Else 0.
static uint64_t size_of_group(const struct v8_code *code, uint64_t back, uint64_t call_end)
{
    struct scan scan = scan_from(code, back - JNA_BYTES, JNA_BYTES);
    if (back < JNA_BYTES || !advance(&scan) || scan.next != back ||
        !is(&scan, ZYDIS_MNEMONIC_JBE, ZYDIS_OPERAND_TYPE_IMMEDIATE))
        return 0;
    uint64_t slow = back + scan.operands[0].imm.value.u, size = 0;
    if (call_end - slow > LONGEST_SLOW_PATH)
        return 0;
    for (scan = scan_from(code, slow, call_end - slow); advance(&scan);)
        if (is(&scan, ZYDIS_MNEMONIC_MOV, ZYDIS_OPERAND_TYPE_REGISTER) &&
            scan.operands[0].reg.value == ZYDIS_REGISTER_EDX &&
            scan.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            size = scan.operands[1].imm.value.u;
    return size;
}

// The last byte of the first store into the object that holds the group's `chosen` byte, or 0
// unless the objects add up to the group. Without a size, simply the first store.
static uint64_t find_store(const struct v8_code *code, uint64_t back, uint64_t size,
                           uint64_t chosen)
{
    uint64_t sum = 0, step = 0, found = 0;
    for (struct scan scan = scan_from(code, back, LONGEST_GROUP);
         !(found && sum >= size) && advance(&scan);) {
        if (scan.instruction.mnemonic == ZYDIS_MNEMONIC_LEA)
            step = (uint64_t)scan.operands[1].mem.disp.value;
        if (!is(&scan, ZYDIS_MNEMONIC_MOV, ZYDIS_OPERAND_TYPE_MEMORY))
            continue;
        ZydisRegister base = scan.operands[0].mem.base;
        if (base == ZYDIS_REGISTER_R13)
            sum += size ? step : 0;
        else if (!found && (!size || sum > chosen) && base != ZYDIS_REGISTER_RBP &&
                 base != ZYDIS_REGISTER_RSP)
            found = scan.next - 1;
    }
    return sum == size ? found : 0;
}

uint64_t v8_place_allocation(struct reader *reader, uint64_t address, uint64_t time_ns)
{
    struct v8 *v8 = (struct v8 *)reader;
    const struct v8_code *code = v8_living_code(v8, address, address + 1);
    if (v8->architecture != ARCH_X86_64 || !code || code->tier != TIER_OPTIMIZED || !code->bytes)
        return address;
    uint64_t call_end = address + 1 - code->start, back = find_way_back(code, call_end);
    uint64_t size = back ? size_of_group(code, back, call_end) : 0;
    if (!size && (!back || has_own_position(code, call_end - 1)))
        return address;
    // Where no store is found, the code's start stands for the function that was compiled.
    return code->start + find_store(code, back, size, size ? hash_word(time_ns) % size : 0);
}
