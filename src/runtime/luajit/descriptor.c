#include "runtime/grammar.h"

// "TRACE_" NUMBER "::" FILE ":" LINE
static const struct run_number run_numbers[] = {
    {.opening = "TRACE_", .digits = DECIMAL, .closing = "::"},
    {0},
};

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .binaries = {"luajit", "luajit-*", "libluajit*.so*"},
    .activities = &luajit_activities,
    .run_numbers = run_numbers,
    .naming_remedy = "build LuaJIT with -DLUAJIT_USE_PERFTOOLS",
    .interpreter_loops = {"lua_pcall", "lj_BC_*"},
    .hidden_remedy = "LuaJIT has no switch that names interpreted functions",
    .command = {.programs = "lua*", .scripts = "*.lua", .with_code = "-[eE]*|--eval*"},
};
