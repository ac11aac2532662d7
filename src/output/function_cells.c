#include "output/function_cells.h"

#include "base/text.h"

void add_function_columns(struct table *table)
{
    table_column(table, "Function", COLUMN_NAME);
    table_column(table, "Source", COLUMN_PATH);
}

static const char *short_file(const struct profile *profile, const struct function *function)
{
    if (!function->file || starts_with(function->file, "node:"))
        return function->file;
    const char *name = path_basename(function->file);
    vec_each (other, &profile->functions)
        if (other->name == function->name && other->file && other->file != function->file &&
            text_equal(path_basename(other->file), name))
            return function->file;
    return name;
}

void add_function_cells(struct table *table, const struct profile *profile,
                        const struct function *function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct function shortened = *function;
    shortened.file = short_file(profile, function);
    const char *source = function->module && !function->file ? path_basename(function->library)
                                                             : function_source(&shortened, &text);
    table_cell(table, STYLE_PLAIN, "%s%s", function->name,
               function->is_ambiguous ? AMBIGUOUS_MARK : "");
    table_cell(table, STYLE_DIM, "%s", source ? source : "");
}
