// Reading all that a jitdump says of one piece of code.
#pragma once

#include "format/jit/file_window.h"
#include "format/jit/jitdump.h"

// Where the fields of a load record are, from its start.
enum { LOAD_ADDRESS_AT = 32, LOAD_SIZE_AT = 40, LOAD_NAME_AT = 56 };

// The load's key is the offset of the first record that concerns it: debug, unwinding or the load.
bool jitdump_read_details(struct file_window *window, const struct jitdump_header *header,
                          const struct code_event *load, enum code_parts parts, struct arena *arena,
                          struct code_details *ret);
