// What is known of the frames of a runtime's generated code, where the code itself cannot tell.
#pragma once

#include "runtime/runtime.h"

struct frame_shape {
    const uint8_t *bytes; // all such code is a copy of these; or NULL
    // It has no frame, but runs in that of this function, which the runtime's binary exports; or
    // NULL. That holds only of a build in which the function has at least `host_min_bytes`.
    const char *host;
    uint32_t host_min_bytes;
    bool is_outermost;
    bool pushes_returns; // it jumps to its callees, so no call precedes where they return
};

// All zeros where nothing is known. `runtime` may be NULL.
struct frame_shape runtime_frame_shape(const struct runtime *runtime, uint16_t elf_machine,
                                       const struct code_details *code);
