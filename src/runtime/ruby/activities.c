#include "runtime/activities.h"

const struct activity_rules ruby_activities = {
    .own_natives = PATTERNS("rb_gc_*", "rb_vm_*", "rb_yjit_*", "yjit::*"),
    .natives =
        RULES({ACTIVITY_GC,
               PATTERNS("gc_start*", "gc__*@probe", "garbage_collect*", "gc_continue*", "gc_rest*",
                        "gc_mark*", "gc_sweep*", "rb_gc_mark*", "rb_gc_impl_mark*",
                        "rb_gc_obj_free*", "obj_free*", "rb_gc", "rb_gc_start", "rgengc_mark*")},
              {ACTIVITY_COMPILER, PATTERNS("yjit::*", "zjit::*", "rb_yjit_compile_iseq",
                                           "rb_yjit_iseq_gen_entry_point", "rb_zjit_compile_iseq")},
              {ACTIVITY_LOADING,
               PATTERNS("rb_require*", "require_internal*", "rb_f_require*", "rb_f_load",
                        "pm_parse*", "pm_iseq_new*", "rb_iseq_new*", "rb_parser_compile*",
                        "ruby_yyparse", "ruby_options", "ruby_setup")}),
    .functions = RULES({ACTIVITY_LOADING, PATTERNS("*/kernel_require.rb*")}),
};
