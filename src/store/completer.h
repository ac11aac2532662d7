// Makes a recording complete: it stores the JIT code and the symbols of binaries that the
// samples need, and the names and times of the sampled functions' other compilations. An address
// whose runtime has not caught up yet is asked about again later.
#pragma once

#include "format/recording/writer.h"
#include "space/space.h"

struct completer;

// Borrows both.
struct completer *completer_create(struct space *space, struct recording_writer *writer,
                                   struct error *err);
// For the later files of a rotation: reads symbols at once, even while every CPU is busy.
void completer_hurry(struct completer *completer);
// `sample->chain` is the chain as it is stored.
void completer_note(struct completer *completer, const struct process *process,
                    const struct sample_event *sample);
// All of this process's code is in the space, so its addresses need not wait any longer.
void completer_end_process(struct completer *completer, const struct process *process);
// Stores what the samples so far need. With ALL_CODE_KNOWN nothing waits.
void completer_store(struct completer *completer, uint64_t now_ns);
// Takes a module that has left its set, and destroys it once its symbols are stored.
void completer_retire(struct completer *completer, struct module *module);
// Waits for the last symbols. Accepts NULL.
void completer_finish(struct completer *completer);

#define ALL_CODE_KNOWN UINT64_MAX
