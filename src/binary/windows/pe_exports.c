#include "binary/windows/pe_exports.h"

#include "base/search.h"
#include "binary/disasm/disassemble.h"

enum { SECTION_IS_EXECUTABLE = 0x20000000, FUNCTION_ENTRY_BYTES = 12 };
enum { MAX_EXPORTS = 1 << 16, MAX_NAME_BYTES = 4096, MAX_SWEEP_BYTES = 4096 };

// On x86-64, all but leaf functions are listed, by address: begin:u32 end:u32 unwind_info:u32.
// A function may go on in entries whose unwind information is chained to its first. 0 if unlisted.
static uint32_t listed_size(const struct pe_file *pe, uint32_t rva)
{
    enum { UNWIND_IS_CHAINED = 0x20 };
    struct cursor table = pe_directory_bytes(pe, pe->exceptions);
    size_t count = pe->architecture == ARCH_X86_64 ? table.end / FUNCTION_ENTRY_BYTES : 0;
    size_t first = count_before(i, count, u32_at(table, i * FUNCTION_ENTRY_BYTES) < rva);
    uint32_t end = rva;
    for (size_t i = first; i < count && u32_at(table, i * FUNCTION_ENTRY_BYTES) == end; i++) {
        struct cursor unwind = pe_bytes_from(pe, u32_at(table, i * FUNCTION_ENTRY_BYTES + 8), 0);
        if (i > first && !(cursor_u8(&unwind) & UNWIND_IS_CHAINED))
            break;
        end = MAX(end, u32_at(table, i * FUNCTION_ENTRY_BYTES + 4));
    }
    return end - rva;
}

// Up to the first instruction that neither falls through nor is jumped over.
static uint32_t swept_size(struct disassembler *disassembler, struct cursor code, uint32_t rva)
{
    size_t size = MIN(cursor_left(&code), MAX_SWEEP_BYTES);
    uint64_t done = 0, reached = 0;
    struct instruction instruction;
    while (disassembler && done <= reached && done < size &&
           disassemble(disassembler, code.data + done, size - done, rva + done, &instruction)) {
        done += instruction.size;
        if (falls_through(&instruction))
            reached = MAX(reached, done);
        if (instruction.flow == FLOW_JUMP && instruction.is_conditional && instruction.has_target &&
            instruction.target - rva < size)
            reached = MAX(reached, instruction.target - rva);
    }
    return (uint32_t)done;
}

// Three arrays: the functions' RVAs, the names' RVAs, and for each name its function's index:u16.
void pe_file_exports(const struct pe_file *pe, struct symbol_table *table)
{
    enum { COUNT_AT = 20, NAME_COUNT_AT = 24, FUNCTIONS_AT = 28, NAMES_AT = 32, INDEXES_AT = 36 };
    struct cursor header = pe_directory_bytes(pe, pe->exports);
    struct cursor functions = pe_bytes_from(pe, u32_at(header, FUNCTIONS_AT), 0);
    struct cursor names = pe_bytes_from(pe, u32_at(header, NAMES_AT), 0);
    struct cursor indexes = pe_bytes_from(pe, u32_at(header, INDEXES_AT), 0);
    struct disassembler *disassembler =
        disassembler_create((struct disassembler_options){pe->architecture}, NULL);
    for (uint32_t i = 0; i < MIN(u32_at(header, NAME_COUNT_AT), (uint32_t)MAX_EXPORTS); i++) {
        struct cursor text = pe_bytes_from(pe, cursor_u32(&names), 0);
        text.end = MIN(text.end, MAX_NAME_BYTES);
        const char *name = cursor_string(&text);
        uint32_t index = cursor_u16(&indexes), rva = u32_at(functions, 4 * index);
        struct cursor code = pe_bytes_from(pe, rva, SECTION_IS_EXECUTABLE);
        bool is_forwarded = rva - pe->exports.rva < pe->exports.size;
        if (names.failed || indexes.failed)
            break;
        if (!*name || index >= u32_at(header, COUNT_AT) || is_forwarded || !cursor_left(&code))
            continue;
        uint32_t size = listed_size(pe, rva);
        struct raw_symbol symbol = {.svma = rva,
                                    .size = size ? size : swept_size(disassembler, code, rva),
                                    .has_size = size != 0};
        symbol_table_add(table, symbol, name);
    }
    disassembler_destroy(disassembler);
    symbol_table_finish(table);
}
