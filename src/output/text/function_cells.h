// The two cells of a table that say which function a row is about.
#pragma once

#include "base/map.h"
#include "output/text/table.h"
#include "profile/profile.h"

// Which functions of a profile need their whole path, because a namesake's file ends alike.
struct function_cells {
    struct id_map clashes;
};

void function_cells_init(struct function_cells *cells, const struct profile *profile);
void function_cells_free(struct function_cells *cells);

void add_function_columns(struct table *table);
void add_function_cells(struct table *table, const struct function_cells *cells,
                        const struct function *function);
