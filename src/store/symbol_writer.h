// Writes what binaries say of their sampled offsets into a recording, on a thread of its own,
// because reading debug information may take seconds.
#pragma once

#include "binary/stored/symbols.h"
#include "format/recording/writer.h"

struct symbol_writer;

struct symbol_writer *symbol_writer_start(struct recording_writer *writer, struct error *err);
// It waits no longer for a spare CPU.
void symbol_writer_hurry(struct symbol_writer *symbols);
// Gathers an offset for the next `symbol_writer_submit`. Those that were given before are ignored.
void symbol_writer_add(struct symbol_writer *symbols, struct module *module, uint64_t offset,
                       bool is_leaf);
void symbol_writer_submit(struct symbol_writer *symbols);
// Destroys the module after what was submitted for it.
void symbol_writer_retire(struct symbol_writer *symbols, struct module *module);
// Waits until all that was submitted is written.
void symbol_writer_finish(struct symbol_writer *symbols);
