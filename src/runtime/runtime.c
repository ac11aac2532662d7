#include "runtime/runtime.h"

#include "runtime/grammar.h"
#include "source_map/url.h"

#include <fnmatch.h>

// What `perf inject` once put before the code in its ELF files. Some runtimes add it to the
// addresses in their debug records.
enum { ELF_HEADER_BIAS = 0x40 };

struct runtime {
    const char *name;
    const char *binaries[10]; // patterns for the base names of the files that reveal it
    name_grammar *grammar;
    const struct run_number *run_numbers;
    uint32_t debug_address_bias;
    bool is_unmistakable; // no other JIT would write such names, so they count in any process
    bool writes_zeros_for_code, lists_patches;

    // Switches are in backquotes, and as docs/runtimes.md has them.
    const char *naming_remedy; // NULL if all its own code has names without one
    const char *frame_remedy;  // for named code that cannot be unwound; or NULL
    const char *stack_limit;   // why its stacks are cut whatever is set; or NULL
    // Where it holds a second JIT: patterns for the mappings that have its own code, and what to do
    // about code in others.
    const char *own_memory[4];
    const char *other_jit_remedy;
};

// It cannot where it attaches, or where a container hides its library.
#define AS_RECORD_DOES ", as `jitsight record` does where it can"

static const struct runtime runtimes[] = {
    {.name = "Node",
     .binaries = {"node", "nodejs", "libnode.so*", "node.exe"},
     .grammar = parse_v8_name,
     .run_numbers = v8_run_numbers,
     .is_unmistakable = true,
     .debug_address_bias = ELF_HEADER_BIAS,
     .naming_remedy = "give node `--perf-prof --interpreted-frames-native-stack`" AS_RECORD_DOES},
    {.name = "V8",
     .binaries = {"chrome", "chromium", "electron", "d8", "deno", "libv8.so*", "chrome.dll",
                  "msedge.dll"},
     .grammar = parse_v8_name,
     .run_numbers = v8_run_numbers,
     .debug_address_bias = ELF_HEADER_BIAS,
     .naming_remedy = "give V8 the flag --perf-prof: through --js-flags with --no-sandbox in "
                      "Chromium, through --v8-flags in Deno"},
    {.name = "JVM",
     .binaries = {"libjvm.so"},
     .grammar = parse_jvm_name,
     .run_numbers = jvm_run_numbers,
     .naming_remedy = "give java `-agentpath:/PATH/libjitsight-agent.so -XX:+PreserveFramePointer "
                      "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints`" AS_RECORD_DOES,
     .frame_remedy = "give java `-XX:+PreserveFramePointer`" AS_RECORD_DOES},
    {.name = ".NET",
     .binaries = {"libcoreclr.so", "libclrjit.so", "coreclr.dll", "clr.dll"},
     .grammar = parse_dotnet_name,
     .run_numbers = dotnet_run_numbers,
     .is_unmistakable = true,
     .naming_remedy =
         "set `DOTNET_PerfMapEnabled=2 DOTNET_PerfMapStubGranularity=2`" AS_RECORD_DOES},
    {.name = "Mono",
     .binaries = {"mono", "mono-sgen", "mono-boehm", "libmono*-2.0.so*"},
     .grammar = parse_mono_name,
     .run_numbers = mono_run_numbers,
     .naming_remedy = "give mono `--jitmap` and set `MONO_DEBUG=disable_omit_fp`" AS_RECORD_DOES,
     .frame_remedy = "set `MONO_DEBUG=disable_omit_fp`" AS_RECORD_DOES},
    {.name = "CPython",
     .binaries = {"python3", "python3.[0-9]*", "libpython3*.so*"},
     .grammar = parse_cpython_name,
     .is_unmistakable = true,
     .other_jit_remedy = "no switch of Python's names it: unset PYTHON_JIT if that is set, or have "
                         "the library that made it write a jitdump or /tmp/perf-PID.map"},
    {.name = "Ruby",
     .binaries = {"ruby", "ruby[0-9]*", "libruby*.so*"},
     .grammar = parse_yjit_name,
     .lists_patches = true,
     .naming_remedy = "give Ruby 3.3 or later `--yjit-perf`" AS_RECORD_DOES,
     .frame_remedy = "give Ruby 3.3 or later `--yjit-perf`" AS_RECORD_DOES},
    {.name = "PHP",
     .binaries = {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so"},
     .grammar = parse_php_name,
     .naming_remedy = "give php `-d opcache.jit_debug=32`" AS_RECORD_DOES,
     .own_memory = {"/dev/zero*", "/anon_hugepage*", "/SYSV*"}, // OPcache's is shared
     .other_jit_remedy =
         "it is PCRE's, which names no regular expression; give php `-d pcre.jit=0` "
         "to see their callers, though they then run slower"},
    {.name = "Erlang",
     .binaries = {"beam.smp", "beam.*.smp"},
     .grammar = parse_erlang_name,
     .naming_remedy = "give erl `+JPperf true`" AS_RECORD_DOES,
     .stack_limit = "nothing mends that, since the emulator's C code and Erlang code run on "
                    "different stacks"},
    {.name = "Julia",
     .binaries = {"libjulia*.so*"},
     .grammar = parse_julia_name,
     .run_numbers = julia_run_numbers,
     .debug_address_bias = ELF_HEADER_BIAS,
     .writes_zeros_for_code = true,
     .naming_remedy = "set `ENABLE_JITPROFILING=1`" AS_RECORD_DOES},
    {.name = "SpiderMonkey",
     .binaries = {"libxul.so", "libmozjs*.so*", "js", "js[0-9]*", "xul.dll", "js.exe"},
     .grammar = parse_spidermonkey_name,
     .naming_remedy = "use a build made with --enable-perf, set IONPERF=func and PERF_SPEW_DIR, "
                      "and in Firefox MOZ_DISABLE_CONTENT_SANDBOX=1"},
    {.name = "JavaScriptCore",
     .binaries = {"libjavascriptcoregtk*.so*", "libWPEWebKit*.so*", "jsc", "bun"},
     .grammar = parse_javascriptcore_name,
     .is_unmistakable = true,
     .naming_remedy = "set JSC_useJITDump=1, or JSC_logJITCodeForPerf=1 in older versions"},
    {.name = "Wasmtime",
     .binaries = {"wasmtime", "libwasmtime.so*"},
     .grammar = parse_wasmtime_name,
     .is_unmistakable = true,
     .naming_remedy = "give wasmtime --profile=jitdump"},
    {.name = "LuaJIT",
     .binaries = {"luajit", "luajit-*", "libluajit*.so*"},
     .run_numbers = luajit_run_numbers,
     .naming_remedy = "build LuaJIT with -DLUAJIT_USE_PERFTOOLS"},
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

const char *runtime_naming_remedy(const struct runtime *runtime, const char *mapping_path,
                                  bool has_named_code)
{
    if (!runtime)
        return "have the program write a jitdump or /tmp/perf-PID.map, as jitsight/jit.h does";
    if (!runtime->naming_remedy || (runtime->other_jit_remedy && mapping_path &&
                                    !matches_any(runtime->own_memory, mapping_path)))
        return runtime->other_jit_remedy;
    return has_named_code ? "the runtime's switch is on, so it left this code out, or a library "
                            "with a JIT of its own made it and must write a jitdump too"
                          : runtime->naming_remedy;
}

const char *runtime_frame_remedy(const struct runtime *runtime)
{
    if (!runtime)
        return "have generated code keep frame pointers or announce unwind tables";
    return runtime->frame_remedy ? runtime->frame_remedy : "the runtime has no switch for that";
}

const char *runtime_stack_limit(const struct runtime *runtime)
{
    return runtime ? runtime->stack_limit : NULL;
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

static const char *without_any_run_numbers(const char *text, bool with_identities,
                                           struct arena *arena)
{
    struct run_number_choice choice = {.needs_context = true, .with_identities = with_identities};
    for (const struct runtime *row = runtimes; row < runtimes + COUNT_OF(runtimes); row++)
        text = without_run_numbers(row->run_numbers, choice, text, arena);
    return text;
}

const char *runtime_stable_name(const struct runtime *runtime, const char *name,
                                struct arena *arena)
{
    return runtime ? without_run_numbers(runtime->run_numbers, (struct run_number_choice){0}, name,
                                         arena)
                   : without_any_run_numbers(name, false, arena);
}

const char *runtime_loose_name(const char *name, struct arena *arena)
{
    return without_any_run_numbers(name, true, arena);
}

// ES modules are named by URL.
static const char *as_path(const char *file, struct arena *arena)
{
    AUTO_FREE char *path = file ? file_url_to_path(file) : NULL;
    return path ? arena_text(arena, path, strlen(path)) : file;
}

static void normalize_function(const struct runtime *runtime, struct function_name *function,
                               struct arena *arena)
{
    if (function->name)
        function->name = runtime_stable_name(runtime, v8_regexp_name(function->name, arena), arena);
    function->signature = runtime_stable_name(runtime, function->signature, arena);
    function->file = as_path(function->file, arena);
}

void runtime_normalize(const struct runtime *runtime, struct code_details *details,
                       struct arena *arena)
{
    normalize_function(runtime, &details->function, arena);
    for (uint32_t i = 0; i < details->inline_count; i++) {
        normalize_function(runtime, &details->inlines[i].function, arena);
        details->inlines[i].call_file = as_path(details->inlines[i].call_file, arena);
    }
    const char *file = NULL, *path = NULL;
    for (uint32_t i = 0; i < details->position_count; i++) {
        if (details->positions[i].file != file)
            path = as_path(file = details->positions[i].file, arena);
        details->positions[i].file = path;
    }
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
