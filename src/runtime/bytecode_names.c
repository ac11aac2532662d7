#include "runtime/bytecode_names.h"

#include "runtime/grammar.h"
#include "runtime/runtime.h"

static const char *v8_bytecode(const char *symbol, struct string_pool *strings)
{
    static const char *const operand_scales[] = {"ExtraWide", "Wide"};
    if (text_equal(symbol, "Builtins_ShortStarHandler"))
        return pool_text(strings, "Star0");
    struct slice name = slice_of(symbol + strlen("Builtins_"));
    cut_suffix(&name, "Handler");
    for (size_t i = 0; i < COUNT_OF(operand_scales); i++) {
        if (!cut_suffix(&name, operand_scales[i]))
            continue;
        // A scale alone is the prefix bytecode itself.
        return pool_format(strings, "%.*s%s%s", (int)name.length, name.text, name.length ? "." : "",
                           operand_scales[i]);
    }
    return pool_slice(strings, name.text, name.length);
}

const char *bytecode_of_handler(const char *function, struct string_pool *strings)
{
    if (runtime_native_role(function).is_bytecode_handler)
        return v8_bytecode(function, strings);
    return pool_text(strings, after_prefix(function, "BlinterpOp: ")); // SpiderMonkey
}
