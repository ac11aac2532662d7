#include "runtime/activities.h"

const struct activity_rules php_activities = {
    .own_natives = PATTERNS("zend_*", "ZEND_*", "zif_*"),
    .natives = RULES(
        {ACTIVITY_GC, PATTERNS("zend_gc_collect_cycles*", "gc_mark_*", "gc_scan*", "gc_collect_*")},
        {ACTIVITY_COMPILER, PATTERNS("zend_jit_compile_*", "zend_jit_op_array", "zend_jit_script",
                                     "zend_real_jit_func", "zend_jit_trace_hot_*", "ir_compile")},
        {ACTIVITY_LOADING, PATTERNS("compile_file*", "compile_string", "zend_compile*", "zendparse",
                                    "persistent_compile_file", "zend_do_link_class",
                                    "zend_optimize_script", "php_module_startup")},
        {ACTIVITY_PROGRAM, PATTERNS("ZEND_*_HANDLER")}),
    .libraries = RULES({ACTIVITY_RUNTIME, PATTERNS("opcache.so")}),
};
