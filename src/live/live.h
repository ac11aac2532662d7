// Follows running processes: keeps their address spaces up to date, unwinds each sample while its
// code is still there, and hands it to a sink. One thread at a time.
#pragma once

#include "live/own_files.h"
#include "sampler/off_cpu.h"
#include "space/space.h"

struct live;
struct process_table;
struct sampler;
struct live_sink;

typedef VEC(struct space_event) change_vec;

// Markers, notes and the counts of lost samples gather in the log, for the sink to take from there.
struct live_sink_ops {
    void (*take_change)(struct live_sink *sink, const struct space_event *change);
    // Its chain is final.
    void (*take_sample)(struct live_sink *sink, const struct process *process,
                        const struct sample_event *sample);
    // All of the process's code is in the space by now.
    void (*end_process)(struct live_sink *sink, const struct process *process);
    // All up to `time_ns` has been given. False if the sink can take no more.
    bool (*end_round)(struct live_sink *sink, uint64_t time_ns, struct error *err);
    bool (*finish)(struct live_sink *sink, uint64_t time_ns, struct error *err);
};

// A sink embeds this as its first member.
struct live_sink {
    const struct live_sink_ops *ops;
    bool will_compact; // it calls `live_compact`
};

// The pointers are borrowed. From `own_files` on, each may be zero.
struct live_options {
    struct event_log *log; // with the event types and the description of the machine
    struct warnings *warnings;
    struct own_files own_files;
    bool skips_readers;                       // so that no process's memory is read
    const struct source_map_ops *source_maps; // without them, code is left to be mapped when read
    uint64_t off_cpu_period_ns;               // as in `struct sampler`
};

struct live *live_create(const struct live_options *options);
void live_destroy(struct live *live); // Accepts NULL.
// Before the first change. Without a sink, it only keeps the space.
void live_set_sink(struct live *live, struct live_sink *sink);
struct space *live_space(struct live *live); // Valid until `live_compact`.
struct event_log *live_log(struct live *live);
const struct process_table *live_processes(const struct live *live);

// For the source of events, which gives them in order of time.

// Before the first change: has interpreters' frames read as the sampler takes its samples. That
// must be stopped before `live` is destroyed.
void live_observe(struct live *live, struct sampler *sampler);
// Reads what runtimes have written. Call it before each round of events.
void live_read_files(struct live *live);
void live_take_change(struct live *live, const struct space_event *change); // Borrows its strings.
void live_take_sample(struct live *live, struct raw_sample raw);
void live_take_switch(struct live *live, struct thread_switch change);
void live_take_heap_change(struct live *live, const struct heap_change *change);
// When the newest process began whose frames are read after their samples; or 0.
uint64_t live_newest_reader_ns(const struct live *live);
bool live_end_round(struct live *live, uint64_t time_ns, struct error *err);
bool live_finish(struct live *live, uint64_t time_ns, struct error *err);

// For the sink, at the end of a round.

// Reads the clocks anew. False if this machine has only one.
bool live_read_clocks(struct live *live, struct clock_pair *ret);
// Gives what would otherwise come late: time still blocked, objects still alive, and code that
// runtimes have not flushed.
void live_catch_up(struct live *live);
// Lets go of the processes that ended before this time, whose samples the sink must be done with.
void live_forget_ended(struct live *live, uint64_t before_ns);
// Gives up the deleted binaries that nothing maps, for the sink to destroy.
void live_take_obsolete_modules(struct live *live, bool is_compacted, module_vec *ret);
// Builds the space anew from what a later sample can still need. Returns the changes that made it.
const change_vec *live_compact(struct live *live);
