#include "runtime/deno/reader.h"

#include "os/remote_memory.h"
#include "runtime/deno/emit_cache.h"
#include "runtime/deno/inlining.h"

struct deno {
    struct reader reader;
    struct emit_cache cache;
    struct place_owners owners;
};

static void complete_code(struct reader *reader, const struct space *space,
                          const struct jit_code *code, enum code_parts parts, struct arena *arena,
                          struct code_details *details)
{
    (void)parts;
    struct deno *deno = (struct deno *)reader;
    find_inlined_calls(&deno->owners, space, code->process, arena, details);
    emit_cache_correct(&deno->cache, details);
}

static void forget(struct code_source *source)
{
    struct deno *deno = (struct deno *)source;
    emit_cache_free(&deno->cache);
    place_owners_free(&deno->owners);
}

static void destroy(struct code_source *source)
{
    forget(source);
    free(source);
}

struct reader *deno_open(const struct reader_options *options)
{
    static const struct code_source_ops ops = {
        .destroy = destroy, .close_file = forget, .look_up = reader_look_up_nothing};
    remote_memory_close(options->memory);
    struct deno *deno = xmalloc(sizeof *deno);
    *deno = (struct deno){.reader = options->reader};
    emit_cache_open(&deno->cache, options->reader.source.pid);
    deno->reader.source.ops = &ops;
    deno->reader.complete_code = complete_code;
    return &deno->reader;
}
