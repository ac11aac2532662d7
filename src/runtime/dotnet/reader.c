#include "runtime/dotnet/clr.h"

#include "base/arena_array.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbols.h"
#include "os/environment.h"
#include "os/proc.h"

#include <inttypes.h>
#include <unistd.h>

// The runtime maps each assembly's file, but not as code, so no sampler tells of it. The caller
// frees the path. One that has been replaced since ends in " (deleted)", and is not found.
static char *find_assembly_file(uint32_t pid, struct slice name)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    proc_read(pid, "maps", &maps);
    const char *text = buffer_text(&maps);
    static const char *const endings[] = {"dll", "exe"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        AUTO_FREE char *ending = xasprintf("/%.*s.%s\n", (int)name.length, name.text, endings[i]);
        const char *found = strstr(text, ending);
        if (!found)
            continue;
        const char *line = memrchr(text, '\n', (size_t)(found - text));
        const char *path = strchr(line ? line : text, '/');
        return xstrndup(path, (size_t)(strchr(found, '\n') - path));
    }
    return NULL;
}

static bool read_beside(void *folder, const char *name, struct buffer *ret)
{
    enum { MAX_PDB_BYTES = 256 << 20 };
    AUTO_FREE char *path = xasprintf("%s/%s", (const char *)folder, name);
    return read_file(path, MAX_PDB_BYTES, ret, NULL);
}

static struct assembly *load_assembly(struct clr *clr, struct slice name)
{
    uint32_t pid = clr->reader.source.pid;
    AUTO_FREE char *path = find_assembly_file(pid, name);
    if (!path)
        return NULL;
    AUTO_FREE char *within = xasprintf("/proc/%" PRIu32 "/root%s", pid, path);
    AUTO_FREE char *folder = path_directory(within);
    AUTO_CLOSE int fd = open_regular(within, NULL);
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    if (fd < 0 || !map_descriptor(fd, path, &file, NULL))
        return NULL;
    struct error err;
    struct assembly *assembly =
        assembly_read(cursor_over(file.data, file.size, false), read_beside, folder, &err);
    if (!assembly && err.kind != ERR_ABSENT)
        clr->reader.note = pool_format(&clr->strings, "%s has no lines: %s.", path, err.text);
    if (assembly && clr->may_rewrite_il)
        clr->reader.note = ".NET code has no lines: it ran with a profiler or with Hot Reload, "
                           "which may change the IL that a PDB describes.";
    return assembly;
}

// Each is looked for once, so that all of a method's code has the same file, or none.
static void look_for_assembly(struct clr *clr, struct slice name)
{
    if (id_map_number(&clr->assembly_ids, hash_bytes(name.text, name.length, 0)) ==
        clr->assemblies.count)
        vec_push(&clr->assemblies, load_assembly(clr, name));
}

static struct assembly *assembly_named(const struct clr *clr, struct slice name)
{
    uint32_t index = id_map_get(&clr->assembly_ids, hash_bytes(name.text, name.length, 0));
    return index == NO_ID ? NULL : clr->assemblies.items[index];
}

// Two builds of one assembly may be loaded, or one after the other. Some word of a Module points
// to its name within its metadata, and so leads to the id of its build.
static bool is_module_of(struct clr *clr, uint64_t module, const struct assembly *assembly)
{
    enum { WORDS = 64 };
    int64_t distance = 0;
    const uint8_t *id = assembly_build_id(assembly, &distance);
    for (unsigned i = 0; i < WORDS; i++, clr->name_word = (clr->name_word + 1) % WORDS) {
        uint64_t name = remote_u64(clr->memory, module + sizeof(uint64_t) * clr->name_word);
        uint8_t loaded[METADATA_GUID_BYTES];
        if (name &&
            remote_memory_read(clr->memory, name + (uint64_t)distance, loaded, sizeof loaded) &&
            memcmp(loaded, id, sizeof loaded) == 0)
            return true;
    }
    return false;
}

// ReadyToRun code has no header, and what precedes it fails the checks.
static struct compiled_method read_method(struct clr *clr, const struct code_event *load,
                                          const struct method_name *name, struct assembly *assembly)
{
    struct remote_memory *memory = clr->memory;
    uint64_t header = remote_u64(memory, load->address - sizeof(uint64_t));
    uint64_t method = remote_u64(memory, header + HEADER_METHOD);
    uint64_t chunk =
        method - sizeof(uint64_t) * remote_u8(memory, method + METHOD_CHUNK_INDEX) - CHUNK_BYTES;
    uint32_t mask = (1u << TOKEN_HALF_BITS) - 1;
    uint32_t row = (remote_u16(memory, chunk + CHUNK_TOKEN_RANGE) & mask) << TOKEN_HALF_BITS |
                   (remote_u16(memory, method + METHOD_TOKEN) & mask);
    uint64_t module = remote_u64(memory, remote_u64(memory, chunk + CHUNK_TYPE) + TYPE_MODULE);
    if (!assembly_method_is(assembly, row, name) || !is_module_of(clr, module, assembly))
        return (struct compiled_method){0};
    AUTO_VEC il_bounds bounds = {0};
    read_il_bounds(memory, clr->layout, remote_u64(memory, header + HEADER_DEBUG_INFO), load->size,
                   &bounds);
    struct code_position *positions = arena_array(&clr->arena, bounds.count, sizeof *positions);
    assembly_positions(assembly, row, &bounds, positions);
    return (struct compiled_method){positions, (uint32_t)bounds.count};
}

static uint64_t key_of(const struct code_event *load)
{
    return hash_pair(load->address, load->time_ns);
}

static void inspect_code(struct reader *reader, const struct code_event *load, const char *raw_name,
                         uint64_t time_ns)
{
    struct clr *clr = (struct clr *)reader;
    struct method_name name;
    if (!clr->memory || !split_method_name(raw_name, &name))
        return;
    look_for_assembly(clr, name.assembly);
    struct assembly *assembly = assembly_named(clr, name.assembly);
    if (!assembly || !clr->layout || clr->may_rewrite_il ||
        id_map_number(&clr->method_ids, key_of(load)) < clr->methods.count)
        return;
    remote_memory_refresh(clr->memory, time_ns);
    vec_push(&clr->methods, read_method(clr, load, &name, assembly));
}

static const char *copy_text(const char *text, struct arena *arena)
{
    return text ? arena_text(arena, text, strlen(text)) : NULL;
}

static void complete_code(struct reader *reader, const struct space *space,
                          const struct jit_code *code, enum code_parts parts, struct arena *arena,
                          struct code_details *details)
{
    struct clr *clr = (struct clr *)reader;
    (void)space;
    const struct code_event *load = &code->load;
    if (parts & CODE_POSITIONS) // The dump may have told of it only after its samples.
        inspect_code(reader, load, details->raw_name, load->time_ns);
    struct method_name name;
    struct assembly *assembly =
        split_method_name(details->raw_name, &name) ? assembly_named(clr, name.assembly) : NULL;
    if (!assembly)
        return;
    details->function.file = copy_text(assembly_method_file(assembly, &name), arena);
    uint32_t index = id_map_get(&clr->method_ids, key_of(load));
    if (index == NO_ID || !(parts & CODE_POSITIONS))
        return;
    const struct compiled_method *method = &clr->methods.items[index];
    details->position_count = method->position_count;
    details->positions = arena_array(arena, method->position_count, sizeof *details->positions);
    const char *file = NULL, *copy = NULL;
    for (uint32_t i = 0; i < method->position_count; i++) {
        struct code_position position = method->positions[i];
        if (position.file && position.file != file)
            copy = copy_text(file = position.file, arena);
        position.file = position.file ? copy : NULL;
        details->positions[i] = position;
    }
}

static void close_process(struct code_source *source)
{
    struct clr *clr = (struct clr *)source;
    remote_memory_close(clr->memory);
    clr->memory = NULL;
    vec_each (assembly, &clr->assemblies)
        assembly_destroy(*assembly);
    vec_free(&clr->assemblies);
    vec_free(&clr->methods);
    vec_free(&clr->threads);
    id_map_free(&clr->assembly_ids);
    id_map_free(&clr->method_ids);
    id_map_free(&clr->thread_ids);
    arena_free(&clr->arena);
}

static void destroy(struct code_source *source)
{
    close_process(source);
    pool_free(&((struct clr *)source)->strings);
    free(source);
}

static bool may_rewrite_il(uint32_t pid)
{
    static const char *const switches[] = {"CORECLR_ENABLE_PROFILING", "DOTNET_ENABLE_PROFILING",
                                           "DOTNET_MODIFIABLE_ASSEMBLIES"};
    CLEANUP(environment_free) struct environment environment;
    environment_of_process(&environment, pid);
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *value = environment_get(&environment, switches[i]);
        if (value && *value && !text_equal(value, "0"))
            return true;
    }
    return false;
}

struct reader *clr_open_layout(const struct reader_options *options,
                               const struct clr_layout *layout, uint64_t dac_table)
{
    static const struct code_source_ops ops = {
        .destroy = destroy, .close_file = close_process, .look_up = reader_look_up_nothing};
    uint32_t pid = options->reader.source.pid;
    struct proc_status status;
    struct clr *clr = xmalloc(sizeof *clr);
    *clr = (struct clr){.reader = options->reader,
                        .memory = options->memory,
                        .layout = layout,
                        .dac_table = dac_table,
                        .has_own_tids = proc_read_status(pid, &status) && status.inner_pid != pid,
                        .may_rewrite_il = may_rewrite_il(pid)};
    clr->reader.source.ops = &ops;
    clr->reader.thread_name = clr_thread_name;
    clr->reader.inspect_code = inspect_code;
    clr->reader.complete_code = complete_code;
    return &clr->reader;
}

static unsigned major_version(const struct elf_file *elf)
{
    static const char mark[] = "@(#)Version ";
    const struct elf_section *section = elf_section_named(elf, ".data");
    AUTO_FREE char *data = elf_section_copy(elf, section);
    const char *found = data ? memmem(data, (size_t)section->size, mark, strlen(mark)) : NULL;
    return found ? (unsigned)strtoul(found + strlen(mark), NULL, 10) : 0;
}

struct reader *clr_open(const struct reader_options *options)
{
    struct elf_export dac_table = {0};
    if (!elf_find_export(options->elf, "coreclr_initialize", &(struct elf_export){0}))
        return NULL;
    unsigned version = major_version(options->elf);
    const struct clr_layout *layout = clr_layouts;
    while (layout->version && layout->version != version)
        layout++;
    bool is_known = layout->version && options->elf->machine == EM_X86_64 &&
                    elf_find_export(options->elf, "g_dacTable", &dac_table);
    struct reader *reader =
        clr_open_layout(options, is_known ? layout : NULL, options->bias + dac_table.svma);
    if (!is_known)
        reader->note = pool_format(&((struct clr *)reader)->strings,
                                   "The code of .NET %u has no lines: only .NET 8 to 10 on x86-64 "
                                   "can be read.",
                                   version);
    return reader;
}
