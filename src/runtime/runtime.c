#include "runtime/runtime.h"

#include "runtime/grammar.h"

#include <fnmatch.h>

// What `perf inject` once put before the code in its ELF files. Some runtimes add it to the
// addresses in their debug records.
enum { ELF_HEADER_BIAS = 0x40 };

struct runtime {
    const char *name;
    const char *binaries[10]; // patterns for the base names of the files that reveal it
    name_grammar *grammar;
    uint32_t debug_address_bias;
    bool is_unmistakable; // no other JIT would write such names, so they count in any process
    bool writes_zeros_for_code, lists_patches;
    const char *remedy;
};

// It cannot where it attaches, or where a container hides its library.
#define AS_RECORD_DOES ", as `jitsight record` does where it can"

static const struct runtime runtimes[] = {
    {"Node",
     {"node", "nodejs", "libnode.so*", "node.exe"},
     parse_v8_name,
     .is_unmistakable = true,
     .debug_address_bias = ELF_HEADER_BIAS,
     .remedy = "give node --perf-prof "
               "--interpreted-frames-native-stack" AS_RECORD_DOES},
    {"V8",
     {"chrome", "chromium", "electron", "d8", "deno", "libv8.so*", "chrome.dll", "msedge.dll"},
     parse_v8_name,
     .debug_address_bias = ELF_HEADER_BIAS,
     .remedy = "give V8 the flag --perf-prof: through --js-flags with --no-sandbox in Chromium, "
               "through --v8-flags in Deno"},
    {"JVM",
     {"libjvm.so"},
     parse_jvm_name,
     .remedy = "give java -XX:+PreserveFramePointer and "
               "-agentpath with libjitsight-agent.so" AS_RECORD_DOES},
    {".NET",
     {"libcoreclr.so", "libclrjit.so", "coreclr.dll", "clr.dll"},
     parse_dotnet_name,
     .is_unmistakable = true,
     .remedy = "set DOTNET_PerfMapEnabled=1" AS_RECORD_DOES},
    {"Mono",
     {"mono", "mono-sgen", "mono-boehm", "libmono*-2.0.so*"},
     parse_mono_name,
     .remedy = "give mono --jitmap" AS_RECORD_DOES},
    {"CPython",
     {"python3", "python3.[0-9]*", "libpython3*.so*"},
     parse_cpython_name,
     .is_unmistakable = true,
     .remedy = "start Python 3.12 or later with -X perf" AS_RECORD_DOES},
    {"Ruby",
     {"ruby", "ruby[0-9]*", "libruby*.so*"},
     parse_yjit_name,
     .lists_patches = true,
     .remedy = "start Ruby 3.3 or later with --yjit-perf" AS_RECORD_DOES},
    {"PHP",
     {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so"},
     parse_php_name,
     .remedy = "set opcache.jit_debug=16" AS_RECORD_DOES},
    {"Erlang",
     {"beam.smp", "beam.*.smp"},
     parse_erlang_name,
     .remedy = "give erl +JPperf true" AS_RECORD_DOES},
    {"Julia",
     {"libjulia*.so*"},
     parse_julia_name,
     .debug_address_bias = ELF_HEADER_BIAS,
     .writes_zeros_for_code = true,
     .remedy = "set ENABLE_JITPROFILING=1" AS_RECORD_DOES},
    {"SpiderMonkey",
     {"libxul.so", "libmozjs*.so*", "js", "js[0-9]*", "xul.dll", "js.exe"},
     parse_spidermonkey_name,
     .remedy = "use a build made with --enable-perf, set IONPERF=func and PERF_SPEW_DIR, and in "
               "Firefox MOZ_DISABLE_CONTENT_SANDBOX=1"},
    {"JavaScriptCore",
     {"libjavascriptcoregtk*.so*", "libWPEWebKit*.so*", "jsc", "bun"},
     parse_javascriptcore_name,
     .is_unmistakable = true,
     .remedy = "set JSC_useJITDump=1, or JSC_logJITCodeForPerf=1 in older versions"},
    {"Wasmtime",
     {"wasmtime", "libwasmtime.so*"},
     parse_wasmtime_name,
     .is_unmistakable = true,
     .remedy = "give wasmtime --profile=jitdump"},
    {"LuaJIT",
     {"luajit", "luajit-*", "libluajit*.so*"},
     .remedy = "build LuaJIT with -DLUAJIT_USE_PERFTOOLS"},
};

const struct runtime *runtime_of_binary(const char *path)
{
    const char *name = path_basename(path);
    for (const struct runtime *row = runtimes; row < runtimes + COUNT_OF(runtimes); row++)
        for (const char *const *pattern = row->binaries; *pattern; pattern++)
            if (**pattern == *name && fnmatch(*pattern, name, 0) == 0)
                return row;
    return NULL;
}

const char *runtime_name(const struct runtime *runtime)
{
    return runtime->name;
}

const char *runtime_remedy(const struct runtime *runtime)
{
    return runtime
               ? runtime->remedy
               : "have the program write a jitdump or /tmp/perf-PID.map, as jitsight/jit.h does";
}

bool runtime_lists_patches(const struct runtime *runtime)
{
    return runtime && runtime->lists_patches;
}

static bool try_grammar(const struct runtime *row, const char *raw, struct arena *arena,
                        struct parsed_name *ret)
{
    *ret = (struct parsed_name){0};
    return row->grammar && row->grammar(raw, arena, ret);
}

// Returns the runtime that wrote the name, or NULL for a name of no known grammar.
static const struct runtime *parse_name(const struct runtime *runtime, const char *raw,
                                        struct arena *arena, struct parsed_name *ret)
{
    if (runtime && try_grammar(runtime, raw, arena, ret))
        return runtime;
    for (const struct runtime *row = runtimes; row < runtimes + COUNT_OF(runtimes); row++)
        if (row->is_unmistakable && row != runtime && try_grammar(row, raw, arena, ret))
            return row;
    *ret = (struct parsed_name){.name = slice_of(raw)};
    return NULL;
}

static const char *terminated(struct slice slice, struct arena *arena)
{
    if (!slice.length)
        return NULL;
    return *slice_end(slice) ? arena_text(arena, slice.text, slice.length) : slice.text;
}

static void name_function(struct function_name *function, const struct parsed_name *parsed,
                          struct arena *arena)
{
    function->name = parsed->name.length ? terminated(parsed->name, arena) : "(anonymous)";
    function->signature = terminated(parsed->signature, arena);
    if (!function->file && !function->line) {
        function->file = terminated(parsed->file, arena);
        function->line = parsed->line;
        function->column = parsed->column;
    }
}

// An inlined function must equal the same function compiled alone.
static void name_inlined_calls(const struct runtime *runtime, struct code_details *details,
                               struct arena *arena)
{
    for (uint32_t i = 0; i < details->inline_count; i++) {
        struct function_name *function = &details->inlines[i].function;
        struct parsed_name parsed;
        if (function->name && !function->signature &&
            parse_name(runtime, function->name, arena, &parsed))
            name_function(function, &parsed, arena);
    }
}

// Keeps the positions that lie within the code once `bias` is taken off.
static void correct_positions(struct code_details *details, uint32_t bias)
{
    // A version that adds no bias gives itself away by a position below it.
    if (details->position_count && details->positions[0].offset < bias)
        bias = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position position = details->positions[i];
        position.offset -= bias;
        if (position.offset < details->size)
            details->positions[kept++] = position;
    }
    details->position_count = kept;
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void runtime_interpret(const struct runtime *runtime, struct code_details *details,
                       struct arena *arena)
{
    if (details->is_final)
        return;
    struct parsed_name parsed;
    const struct runtime *writer = parse_name(runtime, details->raw_name, arena, &parsed);
    if (!details->function.name)
        name_function(&details->function, &parsed, arena);
    if (details->tier == TIER_JIT && !details->tier_word) {
        details->tier = parsed.tier;
        details->tier_word = parsed.tier_word;
    }
    name_inlined_calls(runtime, details, arena);

    if (parsed.has_false_lines)
        details->position_count = 0;
    correct_positions(details, writer ? writer->debug_address_bias : 0);
    if (runtime && runtime->writes_zeros_for_code && details->bytes &&
        is_all_zeros(details->bytes, details->size))
        details->bytes = NULL;
    details->is_final = true;
}

struct native_role runtime_native_role(const char *symbol)
{
    if (!starts_with(symbol, "Builtins_"))
        return (struct native_role){TIER_NATIVE};
    // Atomics.Mutex has promise handlers, which are no bytecodes.
    if (ends_with(symbol, "Handler") && !starts_with(symbol, "Builtins_Atomics"))
        return (struct native_role){TIER_INTERPRETER, "Ignition", .is_bytecode_handler = true};
    return (struct native_role){TIER_STUB};
}

bool runtime_is_interpreter(const char *name)
{
    return text_equal(name, "Interpreter") || starts_with(name, "BaselineInterpreter") ||
           starts_with(name, "BlinterpOp: ");
}
