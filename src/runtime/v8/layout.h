// Where one build of V8 keeps what the reader needs. Node exports part of that for debuggers, as
// `v8dbg_*`; the rest is a row for each release.
#pragma once

#include "base/error.h"
#include "binary/elf/file.h"
#include "space/range_set.h"

enum { MAX_BYTECODES = 256, OPERAND_SCALES = 3, MAX_REENTRIES = 4 };

// Offsets count bytes from the start of an object.
struct v8_release {
    uint8_t major, minor;
    uint8_t stream_header; // the size of what precedes the instructions
    // Of a Code. Without `code_start`, it is itself what precedes them.
    uint8_t code_data, code_positions, code_start, code_flags, code_size;
    uint8_t regexp_kind;
    uint8_t bytecode_positions;
    uint8_t script_url; // its sourceURL, which its sourceMappingURL follows
    bool scope_starts_with_range, positions_have_flags;
    // How many operands each opcode of a frame translation has; NULL where there is no Maglev.
    const char *translation_operands;
    uint8_t safepoint_count_at; // in Maglev's table; its format follows
    struct {
        uint8_t size, index, flags, tier_shift;
    } wasm_code;
};

// clang-format off
#define V8_CONSTANTS(X)                                                                            \
    X(tagged_size, "TaggedSize")                                                                   \
    X(baseline_kind, "CodeKindBaseline")                                                           \
    X(function_shared, "class_JSFunction__shared__*")                                              \
    X(shared_scope, "class_SharedFunctionInfo__name_or_scope_info__*")                             \
    X(shared_script, "class_SharedFunctionInfo__script_*")                                         \
    X(shared_flags, "class_SharedFunctionInfo__flags__*")                                          \
    X(bytecode_data, "class_BytecodeArray__data__*")                                               \
    X(function_type, "type_JSFunction__*")                                                         \
    X(shared_type, "type_SharedFunctionInfo__*")                                                   \
    X(scope_type, "type_ScopeInfo__*")                                                             \
    X(script_type, "type_Script__*")                                                               \
    X(bytecode_type, "type_BytecodeArray__*")                                                      \
    X(code_type, "type_Code__*")                                                                   \
    X(interpreter_data_type, "type_InterpreterData__*")                                            \
    X(debug_info_type, "type_DebugInfo__*")                                                        \
    X(feedback_type, "type_FeedbackVector__*")                                                     \
    X(regexp_type, "type_JSRegExp__*")                                                             \
    X(oddball_type, "type_Oddball__*")                                                             \
    X(map_type, "type_Map__*")
// Older releases lack these, or have them under none of these names.
#define V8_NEWER_CONSTANTS(X)                                                                      \
    X(stream_type, "type_InstructionStream__*")                                                    \
    X(regexp_data_type, "type_IrRegExpData__*")                                                    \
    X(deopt_literals, "DeoptimizationDataLiteralArrayIndex")
// clang-format on

// Addresses are svmas, and 0 if the binary is stripped of them.
struct v8_layout {
    const struct v8_release *release;
#define AS_FIELD(field, symbol) int32_t field;
    V8_CONSTANTS(AS_FIELD)
    V8_NEWER_CONSTANTS(AS_FIELD)
#undef AS_FIELD
    struct range builtins, interpreter, deoptimizer;
    uint64_t first_handler;            // the bytecode handlers are the last builtins
    uint64_t reentries[MAX_REENTRIES]; // the deoptimizer makes interpreted frames return to these
    uint32_t reentry_count;
    uint64_t wasm_state;
    uint64_t new_deoptimizer;
    struct range reasons; // the table of the words for deoptimizations
    bool has_relative_reasons;
    uint32_t bytecode_count; // or 0
    uint8_t bytecode_sizes[OPERAND_SCALES * MAX_BYTECODES];
};

const struct v8_release *v8_release_of(uint32_t major, uint32_t minor); // NULL if it is unknown.
// ERR_ABSENT if the binary holds no V8.
bool v8_read_layout(const struct elf_file *elf, struct v8_layout *ret, struct error *err);
