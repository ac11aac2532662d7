#include "output/text/function_cells.h"

#include "base/text.h"
#include "profile/names.h"
#include "runtime/runtimes.h"

void add_function_columns(struct table *table)
{
    table_column(table, "Function", COLUMN_NAME);
    table_column(table, "Source", COLUMN_PATH);
}

static uint64_t short_name_key(const struct function *function)
{
    const char *name = path_basename(function->file);
    return hash_bytes(name, strlen(name), (uintptr_t)function->name);
}

struct id_map find_path_clashes(const struct profile *profile)
{
    struct id_map clashes = {0};
    CLEANUP(id_map_free) struct id_map firsts = {0};
    const struct function *all = profile->functions.items;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        if (!all[id].file)
            continue;
        uint64_t key = short_name_key(&all[id]);
        uint32_t *first = id_map_slot(&firsts, key);
        if (*first == NO_ID)
            *first = id;
        else if (all[*first].file != all[id].file)
            id_map_number(&clashes, key);
    }
    return clashes;
}

static const char *short_file(const struct id_map *clashes, const struct function *function)
{
    if (!function->file || is_builtin_file(function->file) ||
        id_map_get(clashes, short_name_key(function)) != NO_ID)
        return function->file;
    return path_basename(function->file);
}

void add_function_cells(struct table *table, const struct id_map *clashes,
                        const struct function *function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct function shortened = *function;
    shortened.file = short_file(clashes, function);
    const char *source = function->module && !function->file ? path_basename(function->library)
                                                             : function_source(&shortened, &text);
    CLEANUP(buffer_free) struct buffer name = {0};
    table_cell(table, STYLE_PLAIN, "%s%s", function_with_class(function, &name),
               function->is_ambiguous ? AMBIGUOUS_MARK : "");
    table_cell(table, STYLE_DIM, "%s", source ? source : "");
}
