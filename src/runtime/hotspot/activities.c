#include "runtime/activities.h"

const struct activity_rules hotspot_activities = {
    .own_natives = PATTERNS("JVM_*", "InterpreterRuntime::*", "SharedRuntime::*", "OptoRuntime::*",
                            "CompileBroker::*", "VM_GC_*", "G1*::*", "SystemDictionary::*"),
    .natives = RULES(
        {ACTIVITY_GC,
         PATTERNS("VM_G1*::doit", "VM_Gen*::doit", "VM_Serial*::doit", "VM_Parallel*::doit",
                  "VM_Z*::doit", "VM_X*::doit", "VM_Shenandoah*::doit", "ConcurrentGCThread::run",
                  "G1ParScanThreadState::*", "G1CMTask::*", "G1YoungCollector::*",
                  "G1FullCollector::*", "DefNewGeneration::collect", "PSPromotionManager::*")},
        {ACTIVITY_COMPILER,
         PATTERNS("CompileBroker::compiler_thread_loop", "CompileBroker::invoke_compiler_on_method",
                  "Compile::*", "Compilation::*", "Deoptimization::*")},
        {ACTIVITY_LOADING,
         PATTERNS("SystemDictionary::resolve_instance_class_or_null", "SystemDictionary::load_*",
                  "SystemDictionary::resolve_from_stream",
                  "SystemDictionary::resolve_*class_from_*", "KlassFactory::*",
                  "ClassFileParser::*", "Verifier::*", "ClassVerifier::*",
                  "InstanceKlass::link_class*", "JVM_DefineClass*", "JVM_LookupDefineClass",
                  "JVM_FindClassFrom*", "Threads::create_vm")}),
    .libraries = RULES({ACTIVITY_COMPILER, PATTERNS("libjvmcicompiler.so")},
                       {ACTIVITY_LOADING, PATTERNS("libjimage.so", "libverify.so")}),
    .threads = RULES(
        {ACTIVITY_GC,
         PATTERNS("GC Thread#*", "G1 *", "ParGC Thread*", "CMS *", "Gang worker#*", "[XZ]Worker*",
                  "[XZ]Driver*", "[XZ]Director", "[XZ]Unmapper", "Shenandoah *")},
        {ACTIVITY_COMPILER, PATTERNS("C[12] CompilerThre*", "JVMCI*Compi*", "Sweeper thread")}),
    .functions = RULES({ACTIVITY_LOADING, PATTERNS("java.lang.Class java.lang.ClassLoader.*",
                                                   "java.lang.Class jdk.internal.loader.*",
                                                   "java.lang.Class java.net.URLClassLoader.*")}),
};
