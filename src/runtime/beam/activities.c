#include "runtime/activities.h"

const struct activity_rules beam_activities = {
    .natives = RULES({ACTIVITY_GC, PATTERNS("erts_garbage_collect*", "garbage_collect*",
                                            "erts_gc_after_bif_call*", "do_minor*")},
                     {ACTIVITY_COMPILER, PATTERNS("beamasm_*", "BeamModuleAssembler::*",
                                                  "BeamGlobalAssembler::*", "asmjit::*")},
                     {ACTIVITY_LOADING, PATTERNS("erts_prepare_loading", "erts_finish_loading",
                                                 "beamfile_read", "erts_preload_module")}),
};
