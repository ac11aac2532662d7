#include "unwind/host_frame.h"

#include "binary/elf/symbols.h"
#include "binary/module_elf.h"

enum { PROBE_COUNT = 7 };

static bool has_same_frame(const struct unwind_rule *a, const struct unwind_rule *b)
{
    return b->kind == RULE_EXACT && a->cfa.base == b->cfa.base && a->cfa.offset == b->cfa.offset;
}

struct unwind_rule host_frame_rule(const struct arch *arch, struct module *binary,
                                   const struct frame_shape *shape)
{
    const struct elf_file *elf = module_elf(binary);
    struct elf_export host;
    if (!elf_find_export(elf, shape->host, &host) || host.size < shape->host_min_bytes)
        return (struct unwind_rule){0};
    // Any one place may be in an epilogue, or among pushed arguments. Most are not.
    struct unwind_rule rules[PROBE_COUNT] = {0};
    for (uint64_t i = 0; i < PROBE_COUNT; i++)
        if (!cfi_find_in_module(binary, host.svma + (i + 1) * host.size / (PROBE_COUNT + 1),
                                &arch->registers, &rules[i]))
            return (struct unwind_rule){0};
    for (struct unwind_rule *rule = rules; rule < rules + PROBE_COUNT; rule++) {
        size_t votes = 0;
        for (size_t i = 0; i < PROBE_COUNT; i++)
            votes += has_same_frame(rule, &rules[i]);
        if (votes > PROBE_COUNT / 2) {
            rule->kind = RULE_GUESS; // nothing proves that the code has pushed nothing
            return *rule;
        }
    }
    return (struct unwind_rule){0};
}
