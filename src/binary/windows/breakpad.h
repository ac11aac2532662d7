// Breakpad's text symbol files.
#pragma once

#include "base/file.h"
#include "binary/symbol_table.h"

// The id in the file's first line, for the caller to free. NULL if it is no such file.
char *breakpad_id(const struct mapped_file *file);
// Fills an empty table with the functions and public symbols, and finishes it.
void breakpad_symbols(const struct mapped_file *file, const char *path, struct warnings *warnings,
                      struct symbol_table *table);
