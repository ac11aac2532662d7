#include "runtime/activities.h"

#define V8 "v8::internal::"

// The worker threads collect and compile alike, so their names tell nothing.
const struct activity_rules v8_activities = {
    .own_natives = PATTERNS("v8::*", "Builtins_*", "cppgc::*"),
    .natives = RULES(
        {ACTIVITY_GC,
         PATTERNS(V8 "Heap::Collect*", V8 "Heap::PerformGarbageCollection*", V8 "Scaveng*",
                  V8 "MarkCompactCollector::*", V8 "MinorMark*", V8 "ConcurrentMarking::*",
                  V8 "IncrementalMarking::[AS]*", V8 "IncrementalMarkingJob::*", V8 "Sweeper::*",
                  V8 "ArrayBufferSweeper::Sweep*", V8 "*MarkingVisitor*", V8 "*Evacuat*",
                  V8 "PointersUpdatingJob::*", V8 "MemoryAllocator::Unmapper::*",
                  V8 "*ClearingJob*", V8 "YoungGenerationMarking*", "heap::base::*",
                  "cppgc::internal::*Mark*", "cppgc::internal::*Sweep*")},
        {ACTIVITY_COMPILER,
         PATTERNS(V8 "compiler::*", V8 "maglev::*", V8 "baseline::*", V8 "OptimizingCompile*",
                  V8 "OptimizedCompilationJob::*", V8 "Compiler::CompileOptimized*",
                  V8 "Compiler::Compile*Baseline", V8 "Compiler::Finalize*CompilationJob",
                  V8 "Runtime_CompileOptimized*", V8 "Deoptimizer::*", V8 "RegExpImpl::Compile*",
                  V8 "RegExpCompiler::*", V8 "wasm::*Liftoff*", V8 "wasm::*Compil*")},
        {ACTIVITY_LOADING,
         PATTERNS(V8 "Compiler::*", V8 "Runtime_CompileLazy", V8 "Parser*", V8 "PreParser*",
                  V8 "Scanner::*", V8 "parsing::*", V8 "interpreter::Bytecode[GAR]*",
                  V8 "BackgroundCompileTask::*", V8 "*Deserializer*", V8 "CodeSerializer::*",
                  V8 "Snapshot::*", V8 "Bootstrapper::*", V8 "Genesis::*", "v8::ScriptCompiler::*",
                  "node::builtins::*", "node::InitializeOncePerProcess*")},
        {ACTIVITY_RUNTIME, PATTERNS("v8::*", "Builtins_*", "cppgc::*", "\\[unknown]", "*+0x*")},
        // Node's own library, libuv, OpenSSL, zlib and ICU share the binary.
        {ACTIVITY_NATIVE, PATTERNS("*")}),
    .functions =
        RULES({ACTIVITY_LOADING, PATTERNS("node:internal/modules/*", "node:internal/bootstrap/*")}),
};
