// input = size:u32 assembly pdb. The first part also serves as the memory of a process.
#include "fuzz.h"

#include "runtime/dotnet/clr.h"
#include "runtime/grammar.h"

static bool give_pdb(void *bytes, const char *name, struct buffer *ret)
{
    const struct cursor *pdb = bytes;
    buffer_bytes(ret, pdb->data, cursor_left(pdb));
    return *name;
}

static void read_assembly(struct cursor file, struct cursor pdb)
{
    enum { ROWS = 32, BOUNDS = 16 };
    struct assembly *assembly = assembly_read(file, give_pdb, &pdb, NULL);
    if (!assembly)
        return;
    AUTO_VEC il_bounds bounds = {0};
    for (uint32_t i = 0; i < BOUNDS; i++)
        vec_push(&bounds, (struct il_bound){i, i ? i * i : NO_IL});
    struct method_name name = {.type = slice_of("Deep.Space.Shapes"),
                               .method = slice_of("Overload")};
    assembly_method_file(assembly, &name);
    for (uint32_t row = 0; row < ROWS; row++) {
        struct code_position positions[BOUNDS];
        assembly_method_is(assembly, row, &name);
        assembly_positions(assembly, row, &bounds, positions);
    }
    assembly_destroy(assembly);
}

static void read_memory(struct cursor bytes, const struct clr_layout *layout)
{
    enum { METHOD_BYTES = 4096 };
    struct saved_pages pages = {0, bytes.data, bytes.end};
    struct reader_options options = {.memory = remote_memory_of_saved(&pages, 1)};
    struct reader *reader = clr_open_layout(&options, layout, 0);
    AUTO_VEC il_bounds bounds = {0};
    read_il_bounds(options.memory, layout, 0, METHOD_BYTES, &bounds);
    vec_each (bound, &bounds)
        if (bound->offset >= METHOD_BYTES ||
            (bound > bounds.items && bound[-1].offset >= bound->offset))
            abort();
    reader->thread_name(reader, 1, NS_PER_SECOND);
    code_source_destroy(&reader->source);
}

void fuzz_dotnet(struct cursor input, struct warnings *warnings)
{
    (void)warnings;
    struct cursor first = cursor_slice(&input, cursor_u32(&input));
    read_assembly(first, cursor_slice(&input, cursor_left(&input)));
    for (const struct clr_layout *layout = clr_layouts; layout->version; layout++)
        read_memory(first, layout);
}
