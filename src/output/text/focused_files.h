// Which of a folder's files is slow, such as a linter's rules. That goes by all that each calls.
#pragma once

#include "analysis/flat.h"
#include "output/terminal.h"

// Prints the files that `focus` names by their total, then a few others, and reorders the rows so.
// False, and prints nothing, unless the report is by file alone and `focus` names some.
bool print_focused_files(const struct terminal *terminal, struct flat_report *report,
                         const char *focus, size_t limit);
