// The functions that a Windows program or library exports.
#pragma once

#include "binary/windows/pe_file.h"

// Fills an empty table, by RVA, and finishes it. An export covers its own function only: most
// functions have no export, and must not take the name of the one before.
void pe_file_exports(const struct pe_file *pe, struct symbol_table *table);
