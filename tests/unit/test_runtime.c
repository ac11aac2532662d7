#include "testing.h"

#include "base/text.h"
#include "runtime/runtimes.h"

#include <stdlib.h>

struct example {
    const char *binary, *raw;
    enum tier tier;
    struct function_name function;
};

// clang-format off
static const struct example examples[] = {
    {NULL, "JS:*f /a.js:1:11", TIER_OPTIMIZED, {"f", NULL, "/a.js", 1, 11}},
    {NULL, "JS:o+'f /a.js:1:11", TIER_MID, {"f", NULL, "/a.js", 1, 11}},
    {NULL, "JS:^open /a b/c:d.js:3:4", TIER_BASELINE, {"open", NULL, "/a b/c:d.js", 3, 4}},
    {NULL, "JS:open /a.js:3:4", TIER_INTERPRETER, {"open", NULL, "/a.js", 3, 4}},
    {NULL, "JS:~a b: c file:///a.js:3:4", TIER_INTERPRETER, {"a b: c", NULL, "/a.js", 3, 4}},
    {NULL, "JS:~f file:///a%20%25.mjs?v=2:3:4", TIER_INTERPRETER, {"f", NULL, "/a %.mjs", 3, 4}},
    {NULL, "JS:~f /a%20b.js:3:4", TIER_INTERPRETER, {"f", NULL, "/a%20b.js", 3, 4}},
    {NULL, "RegExp.> src: 'a' flags: '' flags: 'gi'", TIER_REGEXP, {"RegExp:a' flags: '"}},
    {NULL, "RegExp.< src: 'cut sho", TIER_REGEXP, {"RegExp:cut sho"}},
    {NULL, "JS:~get size my file:3:4", TIER_INTERPRETER, {"get size", NULL, "my file", 3, 4}},
    {NULL, "JS:~get node:http:3:4", TIER_INTERPRETER, {"get", NULL, "node:http", 3, 4}},
    {NULL, "LazyCompile:*f /a.js:7", TIER_OPTIMIZED, {"f", NULL, "/a.js", 7}},
    {NULL, "JS:~GET /users /a.js:3:4", TIER_INTERPRETER, {"GET /users", NULL, "/a.js", 3, 4}},
    {NULL, "JS:~a;b 12 :1:2", TIER_INTERPRETER, {"a;b 12", NULL, NULL, 1, 2}},
    {NULL, "JS:~f :1:2", TIER_INTERPRETER, {"f", NULL, NULL, 1, 2}},
    {NULL, "Eval:~ node:module:1:1", TIER_INTERPRETER, {"(anonymous)", NULL, "node:module", 1, 1}},
    {NULL, "JS:outer-2-liftoff", TIER_WASM_BASELINE, {"outer", "wasm-function[2]"}},
    {NULL, "JS:outer-2-turbofan", TIER_WASM_OPTIMIZED, {"outer", "wasm-function[2]"}},
    {NULL, "JS:js-to-wasm:i:i", TIER_STUB, {"js-to-wasm:i:i"}},
    {NULL, "Builtin:ArrayPush", TIER_STUB, {"Builtins_ArrayPush"}},
    {NULL, "BytecodeHandler:Add.Wide", TIER_INTERPRETER, {"Builtins_AddWideHandler"}},
    {NULL, "BytecodeHandler:Star0", TIER_INTERPRETER, {"Builtins_ShortStarHandler"}},
    {NULL, "RegExp:a b:1:2", TIER_REGEXP, {"RegExp:a b:1:2"}},
    {"libxul.so", "Ion: f (a.js:1:2)", TIER_OPTIMIZED, {"f", NULL, "a.js", 1, 2}},
    {"libxul.so", "Baseline: a.js:1:2", TIER_BASELINE, {"(anonymous)", NULL, "a.js", 1, 2}},
    {"libxul.so", "IonIC: GetProp", TIER_STUB, {"IonIC: GetProp"}},
    {NULL, "JSC-DFG: f[Call (StrictMode)] a.js:1:2", TIER_MID, {"f", NULL, "a.js", 1, 2}},
    {"libxul.so", "Ion: * (a.js:1:2)", TIER_OPTIMIZED, {"(anonymous)", NULL, "a.js", 1, 2}},
    {"libxul.so", "Wasm: a.js: Function f [baseline] (WASM:7)", TIER_WASM_BASELINE,
     {"f", "WASM:7", "a.js"}},
    {"libxul.so", "RegExp", TIER_REGEXP, {"RegExp"}},
    {"bun", "JSC-FTL: #secret#Cd85Yc", TIER_OPTIMIZED, {"#secret", "source hash Cd85Yc"}},
    {NULL, "JSC-Baseline: #ANKXi9", TIER_BASELINE, {"(anonymous)", "source hash ANKXi9"}},
    {NULL, "JSC-WasmOMG: .wasm-function[f]#DUtXNi", TIER_WASM_OPTIMIZED, {"f", "source hash DUtXNi"}},
    {NULL, "JSC-WasmBBQ: m.wasm-function[7]", TIER_WASM_BASELINE, {"wasm-function[7]"}},
    {NULL, "JSC-DFGOSREntry: unspecified", TIER_STUB, {"JSC-DFGOSREntry: unspecified"}},
    {NULL, "JSC-DFGOSRExit: 3", TIER_STUB, {"JSC-DFGOSRExit: 3"}},
    {NULL, "wasm[0]::function[7]::f", TIER_JIT, {"f", "wasm[0]::function[7]"}},
    {"libjvm.so", "int[] a.B$C.f(a.D, int)", TIER_JIT, {"f", "int[] a.B$C.f(a.D, int)"}},
    {"libjvm.so", "void a.T.adds (two)(int)", TIER_JIT, {"adds (two)", "void a.T.adds (two)(int)"}},
    {"libjvm.so", "a.T$x (y) a.T$x (y).f(a.T$x (y))", TIER_JIT,
     {"f", "a.T$x (y) a.T$x (y).f(a.T$x (y))"}},
    {"libcoreclr.so", "void [A] B::adds (two)(int32)[QuickJitted]", TIER_BASELINE,
     {"adds (two)", "void [A] B::adds (two)(int32)"}},
    {"mono-sgen", "A.B:adds (two) (int)", TIER_JIT, {"adds (two)", "A.B:adds (two) (int)"}},
    {"libjvm.so", "int A.\xed\xa0\xb5\xed\xb2\xb3한()", TIER_JIT, {"𝒳한", "int A.𝒳한()"}},
    {"libjvm.so", "La/ListAdapter;::get", TIER_JIT, {"La/ListAdapter;::get"}},
    {"libjvm.so", "a.Blob::read_stub", TIER_JIT, {"a.Blob::read_stub"}},
    {"libjvm.so", "StubRoutinesTest.run", TIER_JIT, {"StubRoutinesTest.run"}},
    {"libjvm.so", "suitable", TIER_JIT, {"suitable"}},
    {"libjvm.so", "itable stub", TIER_STUB, {"itable stub"}},
    {"libjvm.so", "I2C/C2I adapters(0xab)@0x00007f989110ed60", TIER_STUB, {"I2C/C2I adapters(0xab)"}},
    {"libjvm.so", "int G$$Lambda$2.245257410.f()", TIER_JIT, {"f", "int G$$Lambda.f()"}},
    {"libjvm.so", "int G$$Lambda$6/0x00007f05b4001228.f()", TIER_JIT, {"f", "int G$$Lambda.f()"}},
    {"libjvm.so", "a.H/0x0000000019043400 a.H/0x0000000019043400.f()", TIER_JIT, {"f", "a.H a.H.f()"}},
    {"libjvm.so", "int jdk.proxy2.$Proxy10.f()", TIER_JIT, {"f", "int jdk.proxy.$Proxy.f()"}},
    {"libjvm.so", "int a.B$Proxy2Go.lambda$f$1()", TIER_JIT, {"lambda$f$1", "int a.B$Proxy2Go.lambda$f$1()"}},
    {"libjvm.so", "int a.B$$FastClassByCGLIB$$5e1f09ab.f()", TIER_JIT, {"f", "int a.B$$FastClassByCGLIB.f()"}},
    {"libcoreclr.so", "stub<955> Allocate<PRECODE>", TIER_STUB, {"stub Allocate<PRECODE>"}},
    {"mono-sgen", "(wrapper dynamic-method) object:f (int)", TIER_JIT,
     {"f", "(wrapper dynamic-method) object:f (int)"}},
    {"mono-sgen", "rgctx_fetch_trampoline_mrgctx_12", TIER_STUB, {"rgctx_fetch_trampoline_mrgctx"}},
    {"mono-sgen", "jump_on_trampolines", TIER_JIT, {"jump_on_trampolines"}},
    {"libjulia.so.1.12", "tojlinvoke123", TIER_STUB, {"tojlinvoke"}},
    {"luajit", "TRACE_12::a_1.lua:7", TIER_JIT, {"a_1.lua:7"}},
    {"libjvm.so", "Interpreter", TIER_INTERPRETER, {"Interpreter"}},
    {"libjvm.so", "StubRoutines (1)", TIER_STUB, {"StubRoutines (1)"}},
    {"libcoreclr.so", "void [A] B::f(int32[])[QuickJitted]", TIER_BASELINE,
     {"f", "void [A] B::f(int32[])"}},
    {"libcoreclr.so", "void [A] B::f(int32[])[OptimizedTier1OSR]", TIER_OPTIMIZED,
     {"f", "void [A] B::f(int32[])"}},
    {"libcoreclr.so", "stub Allocate<FixupPrecode>", TIER_STUB, {"stub Allocate<FixupPrecode>"}},
    {"mono-sgen", "A.B:f (int)", TIER_JIT, {"f", "A.B:f (int)"}},
    {"mono-sgen", "(wrapper alloc) object:New (intptr)", TIER_STUB,
     {"(wrapper alloc) object:New (intptr)"}},
    {NULL, "py::A.f:/a:b.py", TIER_INTERPRETER, {"A.f", NULL, "/a:b.py"}},
    {"libruby.so.4.0", "[JIT] f@/a@b.rb:3", TIER_JIT, {"f", NULL, "/a@b.rb", 3}},
    {"libruby.so.4.0", "[JIT] -@@a.rb:3", TIER_JIT, {"-@", NULL, "a.rb", 3}},
    {"php8.2", "JIT$A\\B::f", TIER_JIT, {"f", "A\\B::f"}},
    {"php8.2", "TRACE-3$A\\B::f$7", TIER_JIT, {"f", "A\\B::f"}},
    {"php8.2", "JIT$/a.php", TIER_JIT, {"{main}", NULL, "/a.php"}},
    {"php8.2", "JIT$$leave_throw", TIER_STUB, {"JIT$$leave_throw"}},
    {"beam.smp", "$m:f/2", TIER_JIT, {"f", "m:f/2"}},
    {"beam.smp", "m:f/2-CodeInfoPrologue", TIER_JIT, {"f", "m:f/2"}},
    {"beam.smp", "$global::apply_fun", TIER_STUB, {"global::apply_fun"}},
    {"libjulia.so.1.12", "julia_f_2_35", TIER_OPTIMIZED, {"f_2"}},
    {"libjulia.so.1.12", "jfptr_f_36", TIER_STUB, {"jfptr_f"}},
};
// clang-format on

static struct code_details interpret(const char *binary, struct code_details details,
                                     struct arena *arena)
{
    const struct runtime *runtime = binary ? runtime_of_binary(runtimes, binary) : NULL;
    assert_true(!binary || runtime);
    runtime_interpret(runtimes, runtime, &details, arena);
    runtime_normalize(runtimes, runtime, &details, arena);
    return details;
}

static bool is_same_function(struct function_name a, struct function_name b)
{
    return !compare_text(a.name, b.name) && !compare_text(a.signature, b.signature) &&
           !compare_text(a.file, b.file) && a.line == b.line && a.column == b.column;
}

TEST(names_are_taken_apart)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (const struct example *e = examples; e < examples + COUNT_OF(examples); e++) {
        struct code_details got = interpret(e->binary, (struct code_details){e->raw}, &arena);
        if (got.tier != e->tier || !is_same_function(got.function, e->function))
            fail_msg("%s: got %s in tier %s\n", e->raw, got.function.name, tier_name(got.tier));
    }
}

TEST(a_home_made_jit_keeps_its_names)
{
    static const char *const names[] = {
        "julia_set_3",   "Baseline: f",      "int a.B.f(int)", "m:f/2",
        "A:f (int)",     "JS:helper",        "py::dict::get",  "Builtin: add",
        "[JIT] f",       "Interpreter",      "wasm[0]",        "Function:f",
        "stubborn<int>", "block/0x00401000", "TRACE_1::a",
    };
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct code_details got = interpret(NULL, (struct code_details){names[i]}, &arena);
        assert_true(is_same_function(got.function, (struct function_name){names[i]}));
        assert_int_equal(got.tier, TIER_JIT);
    }
}

TEST(debug_addresses_lose_their_bias)
{
    static const struct {
        const char *binary, *raw;
        uint32_t count, first_offset;
    } cases[] = {
        {NULL, "JS:*f /a.js:1:1", 2, 0x04},    {NULL, "JS:^f /a.js:1:1", 0},
        {"libjulia.so", "julia_f_1", 2, 0x04}, {"beam.smp", "m:f/1", 1, 0x44},
        {"node", "home_made", 1, 0x44},
    };
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct code_position positions[] = {{0x44, 1}, {0x80, 2}, {0xc0, 3}};
        struct code_details got = interpret(
            cases[i].binary,
            (struct code_details){cases[i].raw, 0x80, .positions = positions, .position_count = 3},
            &arena);
        assert_int_equal(got.position_count, cases[i].count);
        assert_true(!got.position_count || positions[0].offset == cases[i].first_offset);
    }
}

TEST(julias_zeros_are_no_code)
{
    static const uint8_t zeros[4], code[4] = {0, 0, 0, 0xc3};
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details = {"julia_f_1", 4, .bytes = zeros};
    assert_null(interpret("libjulia.so", details, &arena).bytes);
    details.bytes = code;
    assert_ptr_equal(interpret("libjulia.so", details, &arena).bytes, code);
}

TEST(an_inlined_method_equals_the_compiled_one)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct inlined_call call = {{"int A.f(int)"}};
    struct code_details got = interpret("libjvm.so",
                                        (struct code_details){"int A.f(int)", .tier = TIER_MID,
                                                              .inlines = &call, .inline_count = 1},
                                        &arena);
    assert_string_equal(call.function.name, "f");
    assert_true(is_same_function(got.function, call.function));
    assert_int_equal(got.tier, TIER_MID);
}

// Each name has an allocation of its exact size, for the sanitizers to guard.
TEST(spliced_names_are_survived)
{
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        const struct example *a = &examples[random_below(&seed, COUNT_OF(examples))];
        const char *b = examples[random_below(&seed, COUNT_OF(examples))].raw;
        AUTO_FREE char *raw = xasprintf("%.*s%s", (int)random_below(&seed, strlen(a->raw) + 1),
                                        a->raw, b + random_below(&seed, strlen(b) + 1));
        CLEANUP(arena_free) struct arena arena = {0};
        struct code_details got = interpret(a->binary, (struct code_details){raw}, &arena);
        assert_in_range(strlen(got.function.name), 1, strlen(raw) + sizeof "(anonymous)");
    }
}

TEST(binaries_reveal_their_runtime)
{
    assert_string_equal(runtime_of_binary(runtimes, "/usr/lib/libnode.so.137")->name, "Node");
    assert_string_equal(runtime_of_binary(runtimes, "/usr/bin/python3.14")->name, "CPython");
    assert_null(runtime_of_binary(runtimes, "/opt/node/bin/nodemon"));
    assert_true(runtime_native_role("Builtins_AddWideHandler").is_bytecode_handler);
    assert_int_equal(runtime_native_role("SignalHandler").tier, TIER_NATIVE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_taken_apart),
        cmocka_unit_test(a_home_made_jit_keeps_its_names),
        cmocka_unit_test(debug_addresses_lose_their_bias),
        cmocka_unit_test(julias_zeros_are_no_code),
        cmocka_unit_test(an_inlined_method_equals_the_compiled_one),
        cmocka_unit_test(spliced_names_are_survived),
        cmocka_unit_test(binaries_reveal_their_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
