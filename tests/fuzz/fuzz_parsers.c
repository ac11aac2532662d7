// libFuzzer's entry to every parser, and to the code that trusts what they return.
// Usage: fuzz_parsers --parser=NAME [LIBFUZZER OPTIONS] [FOLDER|FILE...]
#include "fuzz.h"

#include "analysis/annotate/annotate.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/dwarf/cfi.h"
#include "binary/stored/symbols.h"
#include "binary/windows/breakpad.h"
#include "binary/windows/pe_exports.h"
#include "binary/windows/symbols.h"
#include "format/jit/files.h"
#include "format/validate/validate.h"
#include "output/export/formats.h"
#include "output/text/quality.h"
#include "output/text/report.h"
#include "runtime/runtimes.h"
#include "source_map/source_maps.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

enum { PID = 7, MAX_ASKED = 64 };

static const struct cfi_registers registers = {{6, 3}, 16, 7}; // of x86-64

static char folder[] = "/dev/shm/jitsight-fuzz-XXXXXX";
static struct string_pool written_paths;
static FILE *nowhere;
static void (*chosen)(struct cursor input, struct warnings *warnings);

const char *write_input(const char *name, struct cursor bytes)
{
    const char *path = pool_format(&written_paths, "%s/%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || !write_all(fd, bytes.data + bytes.pos, cursor_left(&bytes)))
        abort();
    return path;
}

// Inputs of two files start with the length of the first.
static struct cursor take_first_file(struct cursor *input)
{
    uint32_t size = cursor_u32(input);
    return cursor_slice(input, MIN(size, cursor_left(input)));
}

static void show(const struct profile *profile)
{
    struct terminal terminal = {.out = nowhere, .columns = 80};
    CLEANUP(flat_report_free) struct flat_report flat;
    flat_report_init(&flat, profile, (1u << KEY_COUNT) - 1);
    print_flat_report(&terminal, &flat, 10);
    CLEANUP(call_tree_free) struct call_tree tree;
    call_tree_init(&tree, profile, &(struct tree_options){.keys = DEFAULT_KEYS, .min_share = 0.1});
    json_call_tree(&(struct json){.out = nowhere}, &tree);
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    print_quality(&terminal, &quality, 0);
    write_folded(nowhere, profile);
    if (!flat.rows.count)
        return;
    struct annotator *annotator = annotator_create(profile, (struct annotator_options){0});
    CLEANUP(annotation_free) struct annotation annotation;
    uint32_t frame = flat.grouping.groups.items[flat.rows.items[0].group].frame;
    annotate(annotator, profile->frames.items[frame].function, &annotation);
    annotator_destroy(annotator);
}

static void fuzz_profile(struct cursor input, struct warnings *warnings)
{
    struct profile_options options = {.input.path = write_input("profile", input),
                                      .keeps_times = input.end % 2};
    struct error err;
    struct profile *profile = profile_load(&options, warnings, &err);
    if (profile)
        show(profile);
    profile_destroy(profile);
}

static void add_jit_file(struct jit_file_set *set, enum jit_file_kind kind, const char *name,
                         struct cursor bytes)
{
    const char *path = write_input(name, bytes);
    struct error err;
    struct validated_file file = {.path = path, .fd = open_regular(path, &err)};
    validator *validate =
        map_descriptor(file.fd, path, &file.bytes, &err) ? validator_for(&file) : NULL;
    struct validation validation = {0};
    if (validate)
        validate(&file, &validation);
    findings_free(&validation.findings);
    mapped_file_close(&file.bytes);
    jit_file_add(set, kind, file.fd, path, (struct jit_file_owner){PID, PID, 0, UINT64_MAX});
}

static void use_code(struct space *space, uint32_t id)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct jit_code code = space_code(space, id);
    space_owner(space, code.process, code.address, code.from_ns);
    struct code_details details;
    if (!space_describe(space, id, CODE_ALL, &arena, &details))
        return;
    code_position_at(&details, code.size / 2);
    demangle(details.raw_name, &arena);
    struct cfi_table *table = cfi_from_jitdump(details.unwind, details.size, EM_X86_64);
    struct unwind_rule rule;
    if (table)
        cfi_find(table, code.size / 2, &registers, &rule);
    cfi_destroy(table);
}

// Each runtime has a grammar of its own, which the size of the input chooses.
static void use_jit_files(struct jit_file_set *set, size_t choice)
{
    static const char *const binaries[] = {
        "/node",         "/libjvm.so", "/libcoreclr.so", "/mono-sgen",     "/python3.14",
        "/libruby.so.4", "/php8.2",    "/beam.smp",      "/libjulia.so.1", "/other"};
    jit_files_finish(set, EVERY_PID, 0);
    struct module_set *modules = module_set_create(&(struct module_search){0}, set->warnings);
    struct space *space = space_create(modules, runtimes);
    struct mapping_event runtime = {
        .size = 1, .path = binaries[choice % COUNT_OF(binaries)], .is_executable = true};
    space_apply(space,
                &(struct space_event){.change = SPACE_MAPPING, .pid = PID, .mapping = runtime});
    space_add_all_code(space, set->log);
    for (uint32_t id = 0; id < MIN(space_code_count(space), MAX_ASKED); id++)
        use_code(space, id);
    space_destroy(space);
    module_set_destroy(modules);
    jit_file_set_free(set);
    event_log_free(set->log);
}

static void fuzz_jitdump(struct cursor input, struct warnings *warnings)
{
    struct jit_file_set set = {&(struct event_log){.clocks.is_monotonic = true}, warnings};
    add_jit_file(&set, JIT_FILE_DUMP, "jit-7.dump", take_first_file(&input));
    if (cursor_left(&input))
        add_jit_file(&set, JIT_FILE_SIDE, "jit-7.side", input);
    use_jit_files(&set, input.end);
}

static void fuzz_perf_map(struct cursor input, struct warnings *warnings)
{
    struct jit_file_set set = {&(struct event_log){0}, warnings};
    add_jit_file(&set, JIT_FILE_MAP, "perf-7.map", input);
    use_jit_files(&set, input.end);
}

static void fuzz_markers(struct cursor input, struct warnings *warnings)
{
    struct jit_file_set set = {&(struct event_log){.clocks.is_monotonic = true}, warnings};
    add_jit_file(&set, JIT_FILE_MARKERS, "marker-7.txt", input);
    use_jit_files(&set, 0);
}

static void ask_module(struct module_identity identity, struct warnings *warnings)
{
    struct module_set *modules = module_set_create(
        &(struct module_search){.symfs = folder, .load_windows_symbols = windows_symbols_load},
        warnings);
    struct module *module = module_set_get(modules, &identity);
    struct sampled_offset offsets[MAX_ASKED];
    for (size_t i = 0; i < MAX_ASKED; i++) {
        offsets[i] = (struct sampled_offset){(i % 2 ? 0x1000 : 0x200) + 12 * i, true};
        struct unwind_rule rule;
        cfi_find_in_module(module, offsets[i].offset, &registers, &rule);
    }
    CLEANUP(buffer_free) struct buffer stored_symbols = {0};
    stored_symbols_encode(module, offsets, MAX_ASKED, &stored_symbols);
    module_set_destroy(modules);
}

static void fuzz_elf(struct cursor input, struct warnings *warnings)
{
    ask_module((struct module_identity){.path = write_input("binary", input)}, warnings);
}

static void fuzz_windows_symbols(struct cursor input, struct warnings *warnings)
{
    struct mapped_file file = {input.data, input.end};
    struct symbol_table table = {0};
    struct pe_file pe;
    AUTO_FREE char *id = breakpad_id(&file);
    if (id)
        breakpad_symbols(&file, "input.sym", warnings, &table);
    else if (pe_file_read(input.data, input.end, &pe))
        pe_file_exports(&pe, &table);
    struct symbol symbol;
    for (uint64_t i = 0; i < MAX_ASKED; i++)
        symbol_table_find(&table, 0x1000 + 8 * i, &symbol);
    symbol_table_free(&table);
}

static void fuzz_source_map(struct cursor input, struct warnings *warnings)
{
    const char *script = write_input("script.js", take_first_file(&input));
    write_input("script.js.map", input);
    struct source_maps *maps = source_maps_create(NULL, warnings);
    for (uint32_t column = 1; column < MAX_ASKED; column++) {
        struct code_position position = {
            .line = 1 + column % 3, .column = column, .inlined = NO_ID, .file = script};
        struct code_details details = {.raw_name = "",
                                       .function = {"f", NULL, script, 1, column},
                                       .positions = &position,
                                       .position_count = 1};
        source_maps_apply(maps, &details);
    }
    source_maps_destroy(maps);
}

static void remove_inputs(void)
{
    vec_each (path, &written_paths.strings)
        unlink(*path);
    rmdir(folder);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    static const struct {
        const char *name;
        void (*run)(struct cursor input, struct warnings *warnings);
    } parsers[] = {
        {"perf_data", fuzz_profile},
        {"recording", fuzz_profile},
        {"text", fuzz_profile},
        {"etl", fuzz_profile},
        {"cpuprofile", fuzz_profile},
        {"pprof", fuzz_profile},
        {"jfr", fuzz_profile},
        {"jitdump", fuzz_jitdump},
        {"perf_map", fuzz_perf_map},
        {"markers", fuzz_markers},
        {"elf", fuzz_elf},
        {"source_map", fuzz_source_map},
        {"windows_symbols", fuzz_windows_symbols},
        {"timer", fuzz_timer},
        {"machine", fuzz_machine},
        {"cpython", fuzz_cpython},
        {"hotspot", fuzz_hotspot},
        {"v8", fuzz_v8},
        {"dotnet", fuzz_dotnet},
        {"ruby", fuzz_ruby},
        {"php", fuzz_php},
        {"in_process", fuzz_in_process},
    };
    const char *name = *argc > 1 ? after_prefix((*argv)[1], "--parser=") : NULL;
    for (size_t i = 0; name && i < COUNT_OF(parsers); i++)
        if (text_equal(name, parsers[i].name))
            chosen = parsers[i].run;
    nowhere = fopen("/dev/null", "w");
    if (!chosen || !nowhere || !mkdtemp(folder)) {
        fputs("usage: fuzz_parsers --parser=NAME ...\n", stderr);
        exit(2);
    }
    setenv("JITSIGHT_THREADS", "1", 1);
    unsetenv("DEBUGINFOD_URLS");
    return atexit(remove_inputs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct warnings warnings = WARNINGS_INIT;
    chosen(cursor_over(data, size, false), &warnings);
    warnings_free(&warnings);
    return 0;
}
