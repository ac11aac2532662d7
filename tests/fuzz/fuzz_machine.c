// The small parsers of the recorder. An input's first byte chooses one.
#include "fuzz.h"

#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "format/jit/jitdump.h"
#include "format/perf/event_names.h"
#include "live/dump_holes.h"
#include "os/cpu_list.h"
#include "os/proc.h"
#include "preload/program.h"
#include "unwind/code_rules.h"

#include <stdio.h>

static void fuzz_lists(struct cursor input)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = {0};
    buffer_bytes(&mappings.text, input.data, input.end);
    // A copy of the exact size, so that a read past its end shows.
    AUTO_FREE char *text = xstrdup(buffer_text(&mappings.text));
    proc_parse_stat(text, &(struct proc_stat){0});
    proc_parse_status(text, &(struct proc_status){0});
    proc_mappings_parse(&mappings);
    u32_vec cpus = {0};
    cpu_list_parse(text, &cpus);
    vec_free(&cpus);
    struct error err;
    perf_event_parse(text, &(struct event_request){0}, &err);
    remove_preload_entry(text);
}

static void fuzz_kallsyms(struct cursor input)
{
    struct module_identity kernel = {MODULE_KERNEL, .anchor_symbol = "_text", .anchor_address = 64};
    struct module_identity extension = {MODULE_KERNEL_EXTENSION, "/lib/snd-hda.ko.xz"};
    struct kallsyms *list = kallsyms_read(write_input("kallsyms", input), &kernel, input.end % 2);
    struct symbol symbol;
    for (uint64_t address = 0; list && address < 512; address += 16)
        kallsyms_find(list, address % 32 ? &kernel : &extension, address, &symbol);
    kallsyms_close(list);
}

static void fuzz_program(struct cursor input)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", write_input("program", input));
    classify_program(path, own_loader());
}

static bool is_our_dump(void *path, const char *asked)
{
    return strcmp(path, asked) == 0;
}

static void fuzz_dump_holes(struct cursor input)
{
    struct error err;
    const char *path = write_input("jit-7.dump", input);
    struct clocks clocks = {.is_monotonic = true};
    struct code_source *source = jitdump_open(open_regular(path, &err), path, &clocks, NULL);
    source->ops->read_more(source, 0, true);
    dump_cut_dead_code(source, true,
                       &(struct own_files){.contains = is_our_dump, .context = (void *)path});
    code_source_destroy(source);
}

struct one_function {
    struct rule_source source;
    const struct arch *arch;
    struct generated_code code; // at address 0
    struct frame_info answer;
    unsigned looks_left; // each may read hundreds of instructions
};

static const struct frame_info *find_rule(struct rule_source *source, uint64_t address,
                                          bool is_exact)
{
    struct one_function *function = (struct one_function *)source;
    function->answer = (struct frame_info){0};
    if (address < function->code.size && function->looks_left) {
        function->looks_left--;
        function->answer =
            rules_in_generated_code(function->arch, &function->code, address, is_exact);
    }
    return &function->answer;
}

// input = arch:u8 pc:u8 registers:u8* code_size:u8 code chain_words:u8 chain stack
static void fuzz_walk(struct cursor input)
{
    static const struct arch *const architectures[] = {&arch_x86_64, &arch_x86, &arch_aarch64,
                                                       &arch_arm};
    static struct chain chain;
    struct walk_input walk = {.arch = architectures[cursor_u8(&input) % COUNT_OF(architectures)]};
    uint64_t registers[PERF_REGISTER_COUNT];
    uint8_t pc = cursor_u8(&input);
    for (size_t i = 0; i < PERF_REGISTER_COUNT; i++)
        registers[i] = cursor_u8(&input);
    struct sample_event sample = {.register_mask = UINT64_MAX,
                                  .registers = words_over(registers, PERF_REGISTER_COUNT)};
    struct cursor code = cursor_slice(&input, cursor_u8(&input));
    struct cursor frames = cursor_slice(&input, UINT64_C(8) * cursor_u8(&input));
    if (input.failed || !frame_of_sample(walk.arch, &sample, &walk.leaf))
        return;
    walk.leaf.pc = pc;
    walk.frame_chain = (struct words){frames.data, (uint32_t)frames.end / 8};
    walk.stack = input.data + input.pos;
    walk.stack_bytes = cursor_left(&input);
    struct one_function function = {
        {find_rule}, walk.arch, {code.data, (uint32_t)code.end}, .looks_left = 16};
    chain.count = 0;
    walk_stack(&walk, &function.source, &chain);
    cfi_destroy(function.code.table);
}

void fuzz_machine(struct cursor input, struct warnings *warnings)
{
    (void)warnings;
    static void (*const parsers[])(struct cursor input) = {
        fuzz_lists, fuzz_kallsyms, fuzz_program, fuzz_dump_holes, fuzz_walk, fuzz_dump_stream};
    size_t choice = cursor_u8(&input) % COUNT_OF(parsers);
    parsers[choice](cursor_slice(&input, cursor_left(&input)));
}
