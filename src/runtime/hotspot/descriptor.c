#include "agent/java_names.h"
#include "preload/protocol.h"
#include "runtime/grammar.h"
#include "runtime/hotspot/attach.h"
#include "runtime/hotspot/hotspot.h"

// RETURN_TYPE " " CLASS "." METHOD "(" ARGUMENTS ")"
static bool parse_java_method(const char *raw, struct parsed_name *ret)
{
    const char *space = strchr(raw, ' '), *open = start_of_arguments(raw);
    if (!space || !open || open < space || !ends_with(open, ")"))
        return false;
    const char *dot = slice_find_last(slice_between(space, open), '.');
    if (!dot)
        return false;
    ret->name = slice_between(dot + 1, open);
    ret->signature = slice_of(raw);
    return true;
}

static const char *as_utf8(const char *raw, struct arena *arena)
{
    return strchr(raw, '\xed') ? java_make_utf8(arena_text(arena, raw, strlen(raw))) : raw;
}

// Other agents spell a method "La/B;::f", "La/B;f(I)V", "a.B::f" or "a/B.f". Its class may have any
// name, so only a name without a class can be one of HotSpot's stubs.
static bool is_hotspot_stub(const char *raw)
{
    static const char *const with_class[] = {"*[.;]*", "*::*", NULL};
    static const char *const stubs[] = {"*[ _]stub",
                                        "*[ _]stub[ s]*",
                                        "Stub Generator *",
                                        "*[ _]blob",
                                        "*Blob",
                                        "*Blob *",
                                        "adapters",
                                        "* adapters*",
                                        "[iv]table *",
                                        "_*_Java",
                                        "*arraycopy*",
                                        "* throw_exception",
                                        "resolve_*_call",
                                        "jni_fast_*",
                                        "*_barrier_slow",
                                        "InlineCacheBuffer",
                                        NULL};
    return starts_with(raw, "StubRoutines")
               ? !strpbrk(raw, ".;")
               : !matches_any(with_class, raw) && matches_any(stubs, raw);
}

static bool parse_name(const char *raw, struct parsed_name *ret)
{
    if (parse_java_method(as_utf8(raw, ret->arena), ret))
        return true;
    ret->name = slice_of(raw);
    ret->tier = text_equal(raw, "Interpreter") ? TIER_INTERPRETER : TIER_STUB;
    return ret->tier == TIER_INTERPRETER || is_hotspot_stub(raw);
}

// These classes only forward a call. A lambda's own code is a method such as lambda$main$0.
static const struct run_number run_numbers[] = {
    {.context = "$$Lambda", .opening = "$", .digits = DECIMAL},
    // A hidden class ends in its address, and before Java 15 in a hash code.
    {.opening = "/0x", .digits = HEXADECIMAL, .min_digits = 8},
    {.opening = ".0x", .digits = HEXADECIMAL, .min_digits = 8},
    {.opening = "/", .digits = DECIMAL, .min_digits = 4},
    {.opening = ".", .digits = DECIMAL, .min_digits = 4},
    {.context = "$$Lambda", .opening = "/", .digits = HEXADECIMAL "x"},
    {.context = "$$Lambda", .opening = ".", .digits = HEXADECIMAL "x", .min_digits = 7},
    {.context = "MH", .opening = "/0x", .digits = HEXADECIMAL, .min_digits = 16},
    {.context = "MH", .opening = ".0x", .digits = HEXADECIMAL, .min_digits = 16},
    {.context = "$Proxy", .digits = DECIMAL},
    {.context = "jdk.proxy", .digits = DECIMAL},
    {.context = "GeneratedMethodAccessor", .digits = DECIMAL},
    {.context = "GeneratedConstructorAccessor", .digits = DECIMAL},
    {.context = "GeneratedSerializationConstructorAccessor", .digits = DECIMAL},
    {.context = "CGLIB", .opening = "$$", .digits = HEXADECIMAL, .min_digits = 5},
    {.context = ")", .opening = "@0x", .digits = HEXADECIMAL}, // Java 8's adapters
    {0},
};

#define READER_REMEDY                                                                              \
    "let `jitsight record` read the JVM, as it does by default for a command or -p"

const struct runtime hotspot_runtime = {
    .name = "JVM",
    .binaries = {"libjvm.so"},
    .activities = &hotspot_activities,
    .open_reader = hotspot_open,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .naming_remedy = READER_REMEDY
    ", or give java `-agentpath:/PATH/libjitsight-agent.so "
    "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints`",
    .hidden_remedy = READER_REMEDY,
    .frame_remedy = READER_REMEDY ", or give java `-XX:+PreserveFramePointer`",
    .large_frames = {"Java_java_net_Socket*Stream_socket*0"},
    .x86_64_shapes = {{.pattern = "Interpreter", .pushes_returns = true}},
    .interpreters = {"Interpreter"},
    .two_entry_tiers = {"C1", "C2"}, // An instance method checks its receiver's class.
    .megamorphic_stubs = {"[iv]table *"},
    .attach = hotspot_attach,
    .hooked_events = {ALLOC_EVENT, LOCK_EVENT},
    .attaches_hooks = true,
    .lock_functions = {"* java.util.concurrent.locks.*(*",
                       "* java.util.concurrent.Semaphore[.$]*(*",
                       "* jdk.internal.misc.Unsafe.park(*", "* jdk.internal.vm.Continuation.*(*",
                       "* java.lang.VirtualThread.*(*", "* *.parkVirtualThread(*",
                       "* jdk.internal.misc.VirtualThreads.park*(*"},
    .packages = {"^[^ ]+ ([^ (:]+)\\.[^.(:]+\\.[^.(:]+\\("},
    .command = {.programs = "java",
                .scripts = "*.jar|*.war|*.java",
                .with_value =
                    "-cp|-classpath|--class-path|-p|--module-path|--add-opens|--add-modules"},
    .notes = {{"off-jvm-no-agent",
               "the JVM could not reach " AGENT_LIBRARY ", so Java methods have no names; "
               "give Java 17 or later -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
              {"off-jvm-archive", "a JVM could not be read, and would not write its class archive "
                                  "with the agent loaded, so Java methods have no names"}},
    .check = {.id = "java",
              .question = {"java", "-XX:-UsePerfData", "-version"},
              .before_version = "version \"",
              .library = AGENT_LIBRARY,
              .no_library = {"jitsight was built without its agent; build it again with a JDK",
                             "sudo apt install default-jdk-headless"}},
};
