// Writes what binaries say of their sampled offsets into a recording, on a thread of its own,
// because reading debug information may take seconds.
#pragma once

#include "binary/stored/symbols.h"
#include "format/recording/writer.h"

struct fact_writer;

struct fact_writer *fact_writer_start(struct recording_writer *writer, struct error *err);
// Gathers an offset for the next `fact_writer_submit`. Those that were given before are ignored.
void fact_writer_add(struct fact_writer *facts, struct module *module, uint64_t offset,
                     bool is_leaf);
void fact_writer_submit(struct fact_writer *facts);
// Destroys the module after what was submitted for it.
void fact_writer_retire(struct fact_writer *facts, struct module *module);
// Waits until all that was submitted is written. Accepts NULL.
void fact_writer_finish(struct fact_writer *facts);
