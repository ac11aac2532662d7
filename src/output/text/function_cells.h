// The two cells of a table that say which function a row is about.
#pragma once

#include "base/map.h"
#include "output/text/table.h"
#include "profile/profile.h"

// The functions of a profile that need their whole path, because a namesake's file ends alike.
struct id_map find_path_clashes(const struct profile *profile);

void add_function_columns(struct table *table);
void add_function_cells(struct table *table, const struct id_map *clashes,
                        const struct function *function);
