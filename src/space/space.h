// Which code was at this address, in this process, at this moment?
//
// A space is built from changes in order of time, and from code sources. It may be asked between
// additions. While nothing is being added, any number of threads may ask at once.
#pragma once

#include "base/map.h"
#include "binary/module.h"
#include "event/log.h"
#include "space/runtime.h"
#include "space/thread_names.h"

struct space;
struct process; // One program image: fork and exec each begin a new one.

struct mapping {
    uint64_t start, size, file_offset;
    uint64_t time_ns;
    const char *path;
    struct module *module; // NULL for memory that no binary backs: anonymous, a memfd, /dev/zero
};

// Whether a mapping of this name is memory that no binary backs.
bool path_is_memory(const char *path);

// The offset that `module_resolve` takes.
static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->file_offset;
}

// One piece of generated code at one place. A move makes a new one.
struct jit_code {
    uint32_t id; // from 0, within the space
    uint64_t address;
    uint32_t size;
    uint64_t from_ns, until_ns;                     // UINT64_MAX while it lives
    uint32_t from_uncertain_ms, until_uncertain_ms; // how much later each may have been
    struct code_source *source;
    const struct process *process;
    struct code_event load;
};

// A sample that finds no living code takes code that was logged up to this much later.
#define LATE_CODE_NS (100 * NS_PER_MS)

struct held_runtime {
    const struct runtime *runtime;
    struct module *binary; // that revealed it
};

struct owner {
    const struct mapping *mapping; // or NULL
    uint32_t code;                 // id of a jit_code, or NO_ID
    bool is_ambiguous;             // other code had this address too, and no time decides
    uint32_t rival;                // that other code, or NO_ID
    uint64_t from_ns, until_ns;    // the answer is the same throughout [from, until)
};

// As source_map/source_maps.h has them. Only who wants source maps links their parser.
struct source_maps;
struct source_map_ops {
    struct source_maps *(*create)(const char *symfs, struct warnings *warnings);
    void (*apply)(struct source_maps *maps, struct code_details *details);
    void (*destroy)(struct source_maps *maps);
};

// The arguments must outlive the space.
struct space *space_create(struct module_set *modules, runtime_list runtimes);
void space_use_source_maps(struct space *space, const struct source_map_ops *ops, const char *symfs,
                           struct warnings *warnings);
// For code that the space does not hold. One thread at a time, and none may describe code.
void space_apply_source_maps(struct space *space, struct code_details *details);
void space_destroy(struct space *space); // Accepts NULL.

// Mappings without a build id take theirs from this log's list. The changes must be this log's.
void space_use_build_ids(struct space *space, const struct event_log *log);
struct build_id space_build_id(const struct space *space, const struct space_event *change);

// Borrows the change's strings. Returns the mapping that it made, if it made one.
const struct mapping *space_apply(struct space *space, const struct space_event *change);
// Consumes the source's events. It is borrowed, and may be added again when it has more.
void space_add_code(struct space *space, struct code_source *source);
// The same for each of the log's sources.
void space_add_all_code(struct space *space, const struct event_log *log);
// Frees the mappings and the code of a process that will not be asked about again. False while a
// process that was forked from it may still need them.
bool space_forget(struct space *space, const struct process *ended);
// Adds the numbers of the modules that it still refers to.
void space_list_modules(const struct space *space, struct id_map *ret);
// Changes whenever an addition may have changed an earlier answer.
uint64_t space_generation(const struct space *space);

// Never NULL: an unknown pid gets an empty process. KERNEL_PID is the kernel.
const struct process *space_process(const struct space *space, uint32_t pid, uint64_t time_ns);
uint32_t process_number(const struct process *process); // From 0, within the space.
uint32_t process_pid(const struct process *process);
uint64_t process_start_ns(const struct process *process); // 0 if it ran before the recording.
bool process_lives_at(const struct process *process, uint64_t time_ns);
bool process_is_forgotten(const struct process *process);
const struct module *process_program(const struct process *process); // Or NULL.
// Of the runtimes that it holds, the one that wrote this name. If none did, or the name is NULL,
// the first that generates code. All zeros if it holds none.
struct held_runtime process_runtime(const struct process *process, const char *raw_name);
// Its dump, which its runtime may buffer, may yet tell of code from after this time.
uint64_t process_code_known_until_ns(const struct process *process);
size_t process_code_count(const struct process *process);
uint32_t process_code_id(const struct process *process, size_t index); // A dump's, in its order.
// The last name that the thread had in this process, or NULL.
const char *space_thread_name(const struct space *space, const struct process *process,
                              uint32_t tid);
struct thread_name space_thread_name_at(const struct space *space, const struct process *process,
                                        uint32_t tid, uint64_t time_ns);
// For kernel addresses that no mapping covers, such as those of BPF programs. Never NULL.
struct module *space_kernel(const struct space *space);

struct owner space_owner(const struct space *space, const struct process *process, uint64_t address,
                         uint64_t time_ns);
// Quick. If false, `space_owner` finds no JIT code there at any time.
bool process_may_have_code_at(const struct process *process, uint64_t address);
size_t space_code_count(const struct space *space);
bool space_has_code(const struct space *space, uint32_t id); // False once it is forgotten.
struct jit_code space_code(const struct space *space, uint32_t id);
// Reads the code from its source, through the runtime's grammar and any source map. It locks, so
// any thread may call it. False if the source can no longer be read.
bool space_describe(struct space *space, uint32_t id, enum code_parts parts, struct arena *arena,
                    struct code_details *ret);
