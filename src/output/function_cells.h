// The two cells of a table that say which function a row is about.
#pragma once

#include "output/table.h"
#include "profile/profile.h"

void add_function_columns(struct table *table);
// `profile` has the function. Its file is shortened unless a namesake's ends alike.
void add_function_cells(struct table *table, const struct profile *profile,
                        const struct function *function);
