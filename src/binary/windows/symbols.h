// Names for a Windows image, from the files under --symfs that prove to belong to it.
#pragma once

#include "binary/file_search.h"
#include "binary/symbol_table.h"

// Fills an empty table from a Breakpad file, else from the image's exports. `pdb_path` may be NULL.
// Returns why there is neither, or GAP_NONE.
enum module_gap windows_symbols_load(const struct file_search *search,
                                     const struct module_identity *identity, const char *pdb_path,
                                     struct symbol_table *table);
