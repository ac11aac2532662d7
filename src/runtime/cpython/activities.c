#include "runtime/activities.h"

const struct activity_rules cpython_activities = {
    .own_natives = PATTERNS("_Py*", "Py[A-Z_]*"),
    .natives =
        RULES({ACTIVITY_GC, PATTERNS("gc_collect*", "gc__*@probe", "_PyGC_Collect*", "PyGC_Collect",
                                     "_Py_RunGC", "collect", "collect_with_callback*",
                                     "collect_generations*", "deduce_unreachable*", "visit_decref*",
                                     "visit_reachable*", "move_unreachable*")},
              {ACTIVITY_COMPILER, PATTERNS("_PyOptimizer_Optimize", "_PyJIT_Compile")},
              {ACTIVITY_LOADING, PATTERNS("PyImport_*", "_PyAST_Compile", "PyAST_CompileObject",
                                          "_PyPegen_run_parser*", "PyParser_*", "Py_CompileString*",
                                          "PyMarshal_Read*", "Py_Initialize*")}),
    .functions =
        RULES({ACTIVITY_LOADING, PATTERNS("<frozen importlib._bootstrap*", "<frozen zipimport>")}),
};
