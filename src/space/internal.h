// What the files of this folder share.
#pragma once

#include "base/map.h"
#include "space/space.h"
#include "space/timeline.h"

enum { MOST_RUNTIMES = 4 };

struct process {
    uint32_t number, pid;
    uint64_t from_ns, until_ns; // while the pid means this process
    bool has_earlier;           // of the same pid
    struct process *parent;     // forked from it at `from_ns`, and sees what it had then
    struct held_runtime runtimes[MOST_RUNTIMES + 1]; // in the order of loading, then zeros
    bool lists_patches;                              // one of them does
    struct reader *readers;
    const struct module *program; // the binary that it runs, if we saw it start
    bool awaits_program;
    uint32_t child_count; // forked from it, and not forgotten
    bool is_forgotten;

    // Values index space.mappings. They are apart because memory over a binary need not end it.
    struct timeline binaries, memory;
    // Values index space.code: that with exact times, and that from maps.
    struct timeline logged, listed;
    uint64_t logged_until_ns; // later code may be missing from `logged`
    bool has_dump;
};

struct code_entry {
    struct code_event load;
    struct code_source *source;
    struct process *process;
    uint32_t span;
    uint32_t uncertain_ms : 31; // of its beginning
    bool is_inspected : 1;      // by its process's reader
};

// Code is kept in blocks, so that forgotten code costs no memory while ids stay as they are.
enum { CODE_BLOCK_ENTRIES = 64 };

struct code_block {
    uint32_t forgotten_count;
    struct code_entry entries[CODE_BLOCK_ENTRIES];
};

struct space {
    struct module_set *modules;
    runtime_list runtimes;
    uint64_t generation;
    VEC(struct process *) processes;  // the first stands for all unknown ones
    struct id_map pids;               // to an index into `successions`
    VEC(u32_vec) successions;         // the numbers of each pid's processes, oldest first
    struct thread_names thread_names; // by process number and tid
    VEC(const struct mapping *) mappings;
    struct module *kernel;
    struct id_map listed_build_ids; // a path's address to an index into the log's list
    const struct event_log *log;
    VEC(struct code_block *) code_blocks; // NULL where all is forgotten
    uint32_t code_count;
    struct arena arena;
    struct offer *offers; // the latest to readers, by a hash of the address; or NULL

    pthread_mutex_t describe_lock;
    const struct source_map_ops *source_map_ops;
    struct source_maps *source_maps; // or NULL
};

// Adds one that has lived from the start if the pid is unknown.
struct process *space_need_process(struct space *space, uint32_t pid, uint64_t time_ns);
const struct mapping *space_add_mapping(struct space *space, const struct space_event *change);
void space_forget_code(struct space *space, const struct timeline *timeline);

static inline struct code_entry *code_entry(const struct space *space, uint32_t id)
{
    return &space->code_blocks.items[id / CODE_BLOCK_ENTRIES]->entries[id % CODE_BLOCK_ENTRIES];
}

void process_add_reader(struct process *process, struct reader *reader); // Unless it has it.

static inline struct timeline *timeline_of(struct process *process, enum code_timing timing)
{
    return timing == TIMING_EXACT ? &process->logged : &process->listed;
}
