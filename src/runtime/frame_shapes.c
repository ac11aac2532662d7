#include "runtime/frame_shapes.h"

#include "base/text.h"

#include <elf.h>
#include <fnmatch.h>

// CPython 3.12 lists its trampolines in a map, and gives them no frame pointer.
enum { ENDBR_BYTES = 4 };
static const uint8_t trampoline[] = {
    0xf3, 0x0f, 0x1e, 0xfa, // endbr64, in a build with control-flow protection
    0x48, 0x83, 0xec, 0x08, // sub $8, %rsp
    0xff, 0xd1,             // call *%rcx
    0x48, 0x83, 0xc4, 0x08, // add $8, %rsp
    0xc3,                   // ret
};

// PHP's "hybrid" interpreter is one huge function that jumps to compiled code. The other kind is a
// small loop that calls it.
#define IN_PHP_INTERPRETER .host = "execute_ex", .host_min_bytes = 4096

// The first match counts.
static const struct shape_row {
    const char *runtime;
    const char *pattern; // for the raw name
    uint32_t size;       // or 0 for any
    struct frame_shape shape;
} x86_64_shapes[] = {
    {"CPython", "py::*", sizeof trampoline, {.bytes = trampoline}},
    {"CPython", "py::*", sizeof trampoline - ENDBR_BYTES, {.bytes = trampoline + ENDBR_BYTES}},
    {"PHP", "JIT$[!$]*", .shape = {IN_PHP_INTERPRETER}}, // "JIT$$" is a stub, which may push
    {"PHP", "TRACE-*", .shape = {IN_PHP_INTERPRETER}},
    {"JVM", "Interpreter", .shape = {.pushes_returns = true}},
    // What a process's first function returns to, and the scheduler's loop, which never returns.
    {"Erlang", "*erts_beamasm:normal_exit/0*", .shape = {.is_outermost = true}},
    {"Erlang", "*global::process_main", .shape = {.is_outermost = true}},
};

struct frame_shape runtime_frame_shape(const struct runtime *runtime, uint16_t elf_machine,
                                       const struct code_details *code)
{
    if (!runtime || elf_machine != EM_X86_64)
        return (struct frame_shape){0};
    for (size_t i = 0; i < COUNT_OF(x86_64_shapes); i++) {
        const struct shape_row *row = &x86_64_shapes[i];
        if (text_equal(row->runtime, runtime_name(runtime)) &&
            (!row->size || row->size == code->size) &&
            fnmatch(row->pattern, code->raw_name, 0) == 0)
            return row->shape;
    }
    return (struct frame_shape){0};
}
