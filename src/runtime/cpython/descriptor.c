#include "runtime/cpython/cpython.h"
#include "runtime/cpython/event_loop.h"
#include "runtime/grammar.h"

// "py::" QUALIFIED_NAME ":" FILE. The code is a trampoline that calls the interpreter's loop.
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *name = after_prefix(raw, "py::");
    const char *colon = name ? strchr(name, ':') : NULL;
    if (!colon || colon[1] == ':')
        return false;
    ret->name = slice_between(name, colon);
    ret->file = slice_of(colon + 1);
    ret->tier = TIER_INTERPRETER;
    ret->tier_word = "CPython";
    return true;
}

// CPython 3.12 lists its trampolines in a map, and gives them no frame pointer.
enum { ENDBR_BYTES = 4 };
static const uint8_t trampoline[] = {
    0xf3, 0x0f, 0x1e, 0xfa, // endbr64, in a build with control-flow protection
    0x48, 0x83, 0xec, 0x08, // sub $8, %rsp
    0xff, 0xd1,             // call *%rcx
    0x48, 0x83, 0xc4, 0x08, // add $8, %rsp
    0xc3,                   // ret
};

const struct runtime cpython_runtime = {
    .name = "CPython",
    .binaries = {"python3", "python3.[0-9]*", "libpython3*.so*"},
    .activities = &cpython_activities,
    .heap_symbol = "_PyEval_EvalFrameDefault",
    .open_heap_reader = cpython_open_reader,
    .loop_binaries = {"python3", "python3.[0-9]*", "libpython3*.so*"},
    .open_loop_reader = asyncio_open_loop_reader,
    .hooked_events = {ALLOC_EVENT, LOCK_EVENT},
    .grammar = parse_name,
    .is_unmistakable = true,
    .other_jit_remedy = "no switch of Python's names it: unset PYTHON_JIT if that is set, or have "
                        "the library that made it write a jitdump or /tmp/perf-PID.map",
    .x86_64_shapes = {{.pattern = "py::*", .size = sizeof trampoline, .bytes = trampoline},
                      {.pattern = "py::*",
                       .size = sizeof trampoline - ENDBR_BYTES,
                       .bytes = trampoline + ENDBR_BYTES}},
    .interpreter_loops = {"_PyEval_EvalFrameDefault*"},
    .hidden_remedy = "have `jitsight record` start it or attach with -p, and heed any warning; or "
                     "start Python 3.12 or later with `-X perf`",
    .report_note = "Python's time is spent in its interpreter; `jitsight report --no-native` "
                   "counts it in the Python functions.",
    .packages = {"^.*/[a-z]+-packages/([^/.]+)", "/lib/python3[^/]*/([^/.]+)", "^<frozen ([^.>]+)"},
    .command = {.programs = "python*|pypy*",
                .scripts = "*.py",
                .with_value = "-[WX]",
                .with_code = "-*([a-zA-Z])[cm]|-[cm]*"},
    .check = {.id = "python",
              .question = {"python3", "--version"},
              .before_version = "Python ",
              .least_version = "3.9",
              .too_old = {"functions have names from 3.9 on",
                          "conda create -n py -c conda-forge python=3.13"}},
};
