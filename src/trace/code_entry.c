#include "trace/code_entry.h"

#include "binary/disasm/disassemble.h"
#include "runtime/runtimes.h"

enum { MAX_CHECK_BYTES = 96 };

static bool may_have_second_entry(const struct code_details *details)
{
    for (runtime_list row = runtimes; details->tier_word && *row; row++)
        if (matches_any((*row)->two_entry_tiers, details->tier_word))
            return true;
    return false;
}

// Both entries lead to the first instruction that names the stack pointer.
uint32_t code_entry_offset(const struct code_details *details)
{
    struct disassembler_options options = {.architecture = architecture_of_host()};
    struct disassembler *disassembler = details->bytes && may_have_second_entry(details)
                                            ? disassembler_create(options, NULL)
                                            : NULL;
    uint32_t entry = 0;
    struct instruction instruction;
    for (uint32_t at = 0;
         disassembler && at < MIN(details->size, (uint32_t)MAX_CHECK_BYTES) &&
         disassemble(disassembler, details->bytes + at, details->size - at, at, &instruction);
         at += instruction.size) {
        if (strstr(instruction.text, "sp") || strstr(instruction.text, "push")) {
            entry = at;
            break;
        }
    }
    disassembler_destroy(disassembler);
    return entry;
}
