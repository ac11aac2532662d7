// The readers of running processes.
#pragma once

#include "space/reader.h"

// What, added to an svma of the mapped binary, gives the address.
bool find_bias(const struct elf_file *elf, const struct mapping *mapping, uint64_t *ret);
// Says nothing of a process that has merely ended.
void warn_of_closed_memory(struct warnings *warnings, const struct runtime *runtime, uint32_t pid,
                           int error);

// If the mapping, which has a module, is of a runtime that has a reader, opens that, and adds it to
// the log's sources and to the space.
void open_reader_for(struct space *space, runtime_list known, struct event_log *log,
                     const struct space_event *change, const struct mapping *mapping,
                     struct warnings *warnings);
// Asks the process's readers about the addresses of a sample whose chain is final, and puts what
// they answer in their place. A chain that is not from the unwinder is rewritten in `scratch`.
void ask_readers_about(struct space *space, const struct process *process,
                       struct sample_event *sample, u64_vec *scratch);
// Adds to the log what the readers have to say, once for each space.
void take_readers_notes(const struct process *process, struct event_log *log);
