#include "runtime/v8/layout.h"

#include "base/text.h"
#include "binary/elf/symbols.h"

#include <fnmatch.h>

// README.md says how a row is found.
#define CODE_OF_12                                                                                 \
    .stream_header = 32, .code_data = 8, .code_positions = 16, .code_start = 40,                   \
    .bytecode_positions = 24, .script_url = 112
#define CODE_OF_13                                                                                 \
    CODE_OF_12, .code_flags = 52, .code_size = 56, .scope_starts_with_range = true,                \
                .translation_operands = "643321343331003311101111111111111111101111121",           \
                .safepoint_count_at = 4

static const struct v8_release releases[] = {
    {.major = 10, // Node 18
     .minor = 2,
     .stream_header = 128,
     .code_data = 16,
     .code_positions = 24,
     .code_flags = 48,
     .code_size = 40,
     .regexp_kind = 3,
     .bytecode_positions = 32,
     .script_url = 104,
     .wasm_code = {.size = 32, .index = 48, .flags = 16, .tier_shift = 2}},
    {.major = 11, // Node 20
     .minor = 3,
     .stream_header = 16,
     .code_data = 16,
     .code_positions = 24,
     .code_start = 40,
     .code_flags = 48,
     .code_size = 56,
     .regexp_kind = 3,
     .bytecode_positions = 32,
     .script_url = 112,
     .wasm_code = {.size = 24, .index = 44, .flags = 80, .tier_shift = 2}},
    {.major = 11, // Node 21
     .minor = 8,
     .stream_header = 32,
     .code_data = 8,
     .code_positions = 16,
     .code_start = 32,
     .code_flags = 40,
     .code_size = 44,
     .regexp_kind = 3,
     .bytecode_positions = 32,
     .script_url = 112,
     .wasm_code = {.size = 24, .index = 44, .flags = 80, .tier_shift = 2}},
    {.major = 12, // Node 22
     .minor = 4,
     CODE_OF_12,
     .code_flags = 48,
     .code_size = 52,
     .regexp_kind = 3,
     .translation_operands = "5333213432103311111111111111111101111121",
     .wasm_code = {.size = 24, .index = 44, .flags = 80, .tier_shift = 2}},
    {.major = 12, // Node 23
     .minor = 9,
     CODE_OF_12,
     .code_flags = 48,
     .code_size = 52,
     .regexp_kind = 3,
     .scope_starts_with_range = true,
     .translation_operands = "53332134332100331111111111111111111101111121",
     .wasm_code = {.size = 24, .index = 48, .flags = 88, .tier_shift = 2}},
    {.major = 13, // Node 24
     .minor = 6,
     CODE_OF_13,
     .regexp_kind = 3,
     .wasm_code = {.size = 32, .index = 56, .flags = 96, .tier_shift = 2}},
    {.major = 14, // Node 25
     .minor = 1,
     CODE_OF_13,
     .regexp_kind = 3,
     .positions_have_flags = true,
     .wasm_code = {.size = 32, .index = 56, .flags = 100, .tier_shift = 3}},
    {.major = 14, // Node 26
     .minor = 6,
     CODE_OF_13,
     .regexp_kind = 4,
     .positions_have_flags = true,
     .wasm_code = {.size = 32, .index = 56, .flags = 120, .tier_shift = 3}},
};

const struct v8_release *v8_release_of(uint32_t major, uint32_t minor)
{
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].major == major && releases[i].minor == minor)
            return &releases[i];
    return NULL;
}

#define AS_ROW(field, symbol) {symbol, offsetof(struct v8_layout, field)},
#define AS_ONE(field, symbol) 1,
static const struct {
    const char *pattern;
    size_t offset;
} constants[] = {V8_CONSTANTS(AS_ROW) V8_NEWER_CONSTANTS(AS_ROW)};
enum { NEEDED_CONSTANTS = sizeof(char[]){V8_CONSTANTS(AS_ONE)} };

struct search {
    const struct elf_file *elf;
    struct v8_layout *layout;
    uint32_t major, minor;
};

static int32_t *constant_in(struct v8_layout *layout, size_t row)
{
    return (int32_t *)((char *)layout + constants[row].offset);
}

static uint32_t read_number(const struct search *search, struct elf_export symbol)
{
    uint32_t value;
    return elf_read_at_svma(search->elf, symbol.svma, sizeof value, &value) ? value : 0;
}

static void take_internal(struct search *search, const char *name, struct elf_export symbol)
{
    struct v8_layout *layout = search->layout;
    if (text_equal(name, "7Version6major_E"))
        search->major = read_number(search, symbol);
    else if (text_equal(name, "7Version6minor_E"))
        search->minor = read_number(search, symbol);
    else if (text_equal(name, "11Deoptimizer3NewEmNS0_14DeoptimizeKindEmiPNS0_7IsolateE"))
        layout->new_deoptimizer = symbol.svma;
    else if (starts_with(name, "4wasm12_GLOBAL__N_1") && strstr(name, "17global_wasm_stateE"))
        layout->wasm_state = symbol.svma;
    else if (text_equal(name, "11interpreter9Bytecodes14kBytecodeSizesE") &&
             symbol.size <= sizeof layout->bytecode_sizes &&
             elf_read_at_svma(search->elf, symbol.svma, symbol.size, layout->bytecode_sizes))
        layout->bytecode_count = (uint32_t)symbol.size / OPERAND_SCALES;
}

static void widen(struct range *range, struct elf_export symbol)
{
    range->start = range->end ? MIN(range->start, symbol.svma) : symbol.svma;
    range->end = MAX(range->end, symbol.svma + symbol.size);
}

static void take_builtin(struct v8_layout *layout, const char *name, struct elf_export symbol)
{
    widen(&layout->builtins, symbol);
    if (text_equal(name, "InterpreterEntryTrampoline"))
        widen(&layout->interpreter, symbol);
    else if (text_equal(name, "WideHandler"))
        layout->first_handler = symbol.svma;
    else if (starts_with(name, "DeoptimizationEntry_"))
        widen(&layout->deoptimizer, symbol);
    else if (strstr(name, "InterpreterEnterAt") && layout->reentry_count < MAX_REENTRIES)
        layout->reentries[layout->reentry_count++] = symbol.svma;
}

static void take_reasons(struct v8_layout *layout, const char *suffix, struct elf_export symbol)
{
    layout->reasons = (struct range){.start = symbol.svma, .end = symbol.svma + symbol.size};
    layout->has_relative_reasons = ends_with(suffix, ".rel");
}

static void take_symbol(void *context, const char *name, struct elf_export symbol)
{
    struct search *search = context;
    const char *rest;
    if ((rest = after_prefix(name, "_ZN2v88internal")))
        take_internal(search, rest, symbol);
    else if ((rest = after_prefix(name, "_ZZN2v88internal24DeoptimizeReasonToStringENS0_"
                                        "16DeoptimizeReasonEE24kDeoptimizeReasonStrings")))
        take_reasons(search->layout, rest, symbol);
    else if ((rest = after_prefix(name, "Builtins_")))
        take_builtin(search->layout, rest, symbol);
    else if ((rest = after_prefix(name, "v8dbg_")))
        for (size_t i = 0; i < COUNT_OF(constants); i++)
            if (*rest == *constants[i].pattern && fnmatch(constants[i].pattern, rest, 0) == 0)
                *constant_in(search->layout, i) = (int32_t)read_number(search, symbol);
}

bool v8_read_layout(const struct elf_file *elf, struct v8_layout *ret, struct error *err)
{
    *ret = (struct v8_layout){.deopt_literals = 2};
    struct search search = {.elf = elf, .layout = ret};
    elf_visit_symbols(elf, take_symbol, &search);
    if (!search.major)
        return fail(err, ERR_ABSENT, "it holds no V8");
    ret->release = v8_release_of(search.major, search.minor);
    if (!ret->release)
        return fail(err, ERR_UNSUPPORTED, "its V8 %u.%u is unknown to this jitsight", search.major,
                    search.minor);
    for (size_t i = 0; i < NEEDED_CONSTANTS; i++)
        if (*constant_in(ret, i) <= 0)
            return fail(err, ERR_UNSUPPORTED, "its V8 %u.%u does not export v8dbg_%s", search.major,
                        search.minor, constants[i].pattern);
    if (ret->tagged_size != sizeof(uint64_t))
        return fail(err, ERR_UNSUPPORTED, "its V8 %u.%u has 32-bit pointers", search.major,
                    search.minor);
    if (!ret->release->code_start)
        ret->stream_type = ret->code_type;
    return true;
}
