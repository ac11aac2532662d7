#include "profile/functions.h"

#include "base/text.h"

static uint32_t append(struct function_table *table, const struct function *function)
{
    vec_push(&table->profile->functions, *function);
    return (uint32_t)table->profile->functions.count - 1;
}

static bool are_namesakes_on_one_line(const struct function *a, const struct function *b)
{
    return a->name == b->name && a->file == b->file && a->line == b->line &&
           a->signature == b->signature && a->symbol == b->symbol && a->module == b->module &&
           a->library == b->library && a->is_ambiguous == b->is_ambiguous;
}

static uint32_t intern(struct function_table *table, struct function function)
{
    uint64_t hash =
        hash_pair(hash_pair((uintptr_t)function.name, (uintptr_t)function.file),
                  ((uintptr_t)function.signature ^ (uintptr_t)function.module) + function.line);
    index_each (first, &table->first_on_line, hash) {
        struct function *known = &table->profile->functions.items[first];
        if (!are_namesakes_on_one_line(known, &function))
            continue;
        if (known->column == function.column)
            return first;
        known->shares_line = function.shares_line = true;
        uint32_t *id = id_map_slot(&table->namesakes, key_of_pair(first, function.column));
        if (*id == NO_ID)
            *id = append(table, &function);
        return *id;
    }
    uint32_t id = append(table, &function);
    index_add(&table->first_on_line, hash, id);
    return id;
}

uint32_t function_of_code(struct function_table *table, const struct function_name *name,
                          bool is_ambiguous)
{
    struct string_pool *strings = &table->profile->strings;
    if (!table->jit_library)
        table->jit_library = pool_text(strings, JIT_LIBRARY);
    return intern(table, (struct function){.name = pool_text(strings, name->name ? name->name : ""),
                                           .signature = pool_text(strings, name->signature),
                                           .file = pool_text(strings, name->file),
                                           .line = name->line,
                                           .column = name->column,
                                           .library = table->jit_library,
                                           .is_ambiguous = is_ambiguous});
}

struct native_names native_names_of(const char *symbol, const struct source_frame *declared,
                                    struct arena *arena)
{
    // The declaration shows that the compiler's parts and copies are one function.
    if (declared && declared->declared_file)
        symbol = arena_text(arena, symbol, length_before_clone_suffix(symbol));
    return (struct native_names){symbol, demangle(symbol, arena)};
}

static struct function native_function(struct function_table *table, struct module *module,
                                       const struct native_names *native,
                                       const struct source_frame *declared)
{
    struct string_pool *strings = &table->profile->strings;
    struct demangled names = native->demangled;
    return (struct function){
        .name = pool_text(strings, names.name),
        .signature =
            text_equal(names.name, names.full_name) ? NULL : pool_text(strings, names.full_name),
        .file = declared ? pool_text(strings, declared->declared_file) : NULL,
        .line = declared ? declared->declared_line : 0,
        .library = pool_text(strings, module_identity(module)->path),
        .symbol = pool_text(strings, native->symbol),
        .module = module,
    };
}

uint32_t function_of_symbol(struct function_table *table, struct module *module, uint64_t svma,
                            const struct native_names *names, const struct source_frame *declared)
{
    uint32_t *id = id_map_slot(&table->by_symbol_address, hash_pair(module_number(module), svma));
    if (*id == NO_ID) {
        // Without a declaration to compare, two symbols of one name are two functions.
        struct function function = native_function(table, module, names, declared);
        *id = function.file ? intern(table, function) : append(table, &function);
    }
    return *id;
}

uint32_t function_of_inline(struct function_table *table, struct module *module,
                            const struct source_frame *frame)
{
    struct native_names names =
        native_names_of(frame->symbol ? frame->symbol : UNKNOWN_NAME, frame, &table->scratch);
    return intern(table, native_function(table, module, &names, frame));
}

// How much of a name such as "A::f(int) const" comes before its parameters.
static size_t length_without_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    if (!close || (close[1] && !text_equal(close, ") const")))
        return strlen(name);
    size_t depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at != '(' || --depth)
            continue;
        size_t length = (size_t)(at - name), word = strlen("operator");
        bool is_operator = length >= word && starts_with(at - word, "operator");
        return is_operator || at[-1] == ' ' || at[-1] == ':' ? strlen(name) : length;
    }
    return strlen(name);
}

uint32_t function_of_text(struct function_table *table, const char *symbol, const char *library,
                          struct module *module)
{
    struct string_pool *strings = &table->profile->strings;
    arena_reset(&table->scratch);
    // A symbol's version, as in "memcpy@GLIBC_2.14", is no part of its name.
    const char *version = strchr(symbol, '@');
    if (version && version > symbol && !text_equal(version, "@plt") && !strpbrk(version, " ()"))
        symbol = arena_text(&table->scratch, symbol, (size_t)(version - symbol));
    struct demangled names = demangle(symbol, &table->scratch);
    const char *name = pool_slice(strings, names.name, length_without_parameters(names.name));
    return intern(table, (struct function){.name = name,
                                           .signature = text_equal(name, names.full_name)
                                                            ? NULL
                                                            : pool_text(strings, names.full_name),
                                           .library = pool_text(strings, library),
                                           .symbol = pool_text(strings, symbol),
                                           .module = module});
}

uint32_t function_of_placeholder(struct function_table *table, const char *name,
                                 const char *library, struct module *module)
{
    struct string_pool *strings = &table->profile->strings;
    return intern(table, (struct function){.name = pool_text(strings, name),
                                           .library = pool_text(strings, library),
                                           .module = module});
}

void function_table_free(struct function_table *table)
{
    index_free(&table->first_on_line);
    id_map_free(&table->namesakes);
    id_map_free(&table->by_symbol_address);
    arena_free(&table->scratch);
}
