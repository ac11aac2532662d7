// A running CoreCLR. Its dump names its code; its memory tells which method of which assembly that
// is, where its IL went, and what its threads are called.
#pragma once

#include "runtime/dotnet/assembly.h"
#include "space/reader.h"

struct compiled_method {
    struct code_position *positions;
    uint32_t position_count;
};

struct clr {
    struct reader reader;
    struct remote_memory *memory;
    const struct clr_layout *layout;
    uint64_t dac_table;
    bool has_own_tids; // in a pid namespace
    bool may_rewrite_il;

    struct id_map assembly_ids;        // the hash of a name, to an index into `assemblies`
    VEC(struct assembly *) assemblies; // NULL for one without a PDB
    unsigned name_word;                // where a Module last had its name

    struct id_map method_ids; // the key of a load, to an index into `methods`
    VEC(struct compiled_method) methods;

    struct id_map thread_ids; // a tid, to an index into `threads`
    u64_vec threads;
    uint64_t threads_listed_ns;

    struct string_pool strings;
    struct arena arena;
};

struct reader *clr_open(const struct reader_options *options);
struct reader *clr_open_layout(const struct reader_options *options,
                               const struct clr_layout *layout, uint64_t dac_table);
const char *clr_thread_name(struct reader *reader, uint32_t tid, uint64_t time_ns);
struct attachment *clr_attach(const struct attach_request *request);
